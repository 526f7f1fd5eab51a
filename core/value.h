/* One value of a field. Numbers are exact decimals, so they come back as they were written. */
#pragma once

#include "core/text.h"

enum {
    SHORT_TEXT_BYTES = 8,
    DECIMAL_DIGITS = 18,
    DECIMAL_TEXT_BYTES = 24,
};

/* These numbers are part of the packed format. */
enum value_tag {
    VALUE_ABSENT = 0, /* The record does not have the field. */
    VALUE_NULL = 1,
    VALUE_BOOLEAN = 2,
    VALUE_TEXT = 3,        /* UTF-8. */
    VALUE_NUMERAL = 4,     /* A JSON number that is no decimal of 18 digits, kept as written. */
    VALUE_JSON = 5,        /* An array or object, kept as written. */
    VALUE_INSTANT = 6,     /* Never in columns. A time in milliseconds. */
    VALUE_SHORT_TEXT = 16, /* In columns only. Plus the length: the cell holds the bytes. */
    VALUE_DECIMAL = 32,    /* Plus the number of digits after the point. */
};

struct value {
    unsigned tag;
    int64_t number;   /* A boolean's 0 or 1, or a decimal's digits. */
    struct text text; /* Text, numerals and JSON. Readers also leave a decimal's spelling here. */
};

extern const int64_t powers_of_ten[DECIMAL_DIGITS + 1];

static inline bool value_is_decimal(const struct value *value) {
    return value->tag >= VALUE_DECIMAL;
}

static inline bool value_is_missing(const struct value *value) {
    return value->tag <= VALUE_NULL;
}

static inline struct value value_decimal(int64_t digits, unsigned scale) {
    return (struct value){.tag = VALUE_DECIMAL + scale, .number = digits};
}

static inline struct value value_instant(int64_t time_ms) {
    return (struct value){
        .tag = time_ms == INT64_MIN ? VALUE_NULL : VALUE_INSTANT, .number = time_ms, .text = {""}};
}

static inline struct value value_text(struct text text) {
    return (struct value){.tag = VALUE_TEXT, .text = text};
}

/* A decimal loses the zeros at the end of its places; other values stay as they are. */
static inline struct value value_trim_zeros(struct value value) {
    for (; value.tag > VALUE_DECIMAL && value.number % 10 == 0; value.tag--)
        value.number /= 10;
    return value;
}

/* As value_rescale(), for what is not a decimal of at most `scale` places. */
bool value_rescale_slowly(const struct value *value, unsigned scale, int64_t *result);

/* Gives the value times 10^scale, rounded half away from zero. Text that spells a number counts,
 * also with a plus sign or a decimal comma. False if it is no number, or the result overflows. */
static inline bool value_rescale(const struct value *value, unsigned scale, int64_t *result) {
    unsigned places = value->tag - VALUE_DECIMAL;
    if (places > scale)
        return value_rescale_slowly(value, scale, result);
    return !__builtin_mul_overflow(value->number, powers_of_ten[scale - places], result);
}

/* Writes digits / 10^scale with exactly `scale` places, in at most DECIMAL_TEXT_BYTES and with no
 * NUL. Returns the end. */
char *decimal_write(char *out, int64_t digits, unsigned scale);
/* The same without trailing zeros after the point. */
char *decimal_write_trimmed(char *out, int64_t digits, unsigned scale);

/* A decimal as it was written. The text lies in `room`, which has DECIMAL_TEXT_BYTES. */
static inline struct text value_spell_decimal(const struct value *value, char *room) {
    return text_between(room, decimal_write(room, value->number, value->tag - VALUE_DECIMAL));
}
