/* Reads a number in JSON's grammar as an exact decimal, eight digits at a time. */
#pragma once

#include "core/value.h"

/* Appends the digits at `at` to `number`, which wraps if there are too many. */
static inline const char *scan_digits(const char *at, uint64_t *number) {
    for (;; at += 8) {
        uint64_t word = load_word(at) ^ EVERY_BYTE('0');
        uint64_t marks = ((word + EVERY_BYTE(0x76)) | word) & EVERY_BYTE(0x80);
        size_t count = marks ? first_marked_byte(marks) : 8;
        /* Shifting fills in leading zeros. Then digits join into pairs, fours and all eight. */
        word = word << (32 - 4 * count) << (32 - 4 * count);
        word = (word * (10 << 8 | 1)) >> 8 & UINT64_C(0x00ff00ff00ff00ff);
        word = (word * (100 << 16 | 1)) >> 16 & UINT64_C(0x0000ffff0000ffff);
        word = (word * (UINT64_C(10000) << 32 | 1)) >> 32;
        *number = *number * (uint64_t)powers_of_ten[count] + word;
        if (marks)
            return at + count;
    }
}

/* Returns the end of the number at `start`, or NULL if there is none. `point` is the decimal
 * separator. Reads up to eight bytes past the number. */
__attribute__((always_inline)) static inline const char *number_scan(const char *start, char point,
                                                                     struct value *value) {
    bool negative = *start == '-';
    const char *first = start + negative;
    uint64_t digits = 0;
    const char *at = scan_digits(first, &digits);
    size_t whole = (size_t)(at - first), places = 0;
    if (whole == 0 || (*first == '0' && whole > 1))
        return NULL;
    if (*at == point) {
        const char *fraction = at + 1;
        at = scan_digits(fraction, &digits);
        places = (size_t)(at - fraction);
        if (places == 0)
            return NULL;
    }
    value->tag = VALUE_DECIMAL + (unsigned)places;
    value->number = (int64_t)(negative ? -digits : digits);
    if (G_UNLIKELY(whole + places > DECIMAL_DIGITS || (digits == 0 && negative)))
        value->tag = VALUE_NUMERAL;
    if (G_UNLIKELY((*at | 0x20) == 'e')) {
        const char *exponent = at + 1 + (at[1] == '-' || at[1] == '+');
        at = scan_digits(exponent, &digits);
        if (at == exponent)
            return NULL;
        value->tag = VALUE_NUMERAL;
    }
    value->text = text_between(start, at);
    return at;
}

void value_from_untyped_slowly(struct text text, char point, struct value *value);

/* Types text from a format that has no types: a number, true or false, null if it is empty, and
 * otherwise text. Leading zeros and the likes of 3944e1 stay text. Reads up to eight bytes past it,
 * the first of which must not continue a number. */
__attribute__((always_inline)) static inline void value_from_untyped(struct text text, char point,
                                                                     struct value *value) {
    bool is_number = number_scan(text.bytes, point, value) == text_end(text);
    if (is_number && G_LIKELY(value->tag != VALUE_NUMERAL))
        return;
    *value = value_text(text);
    if (text.length == 0)
        value->tag = VALUE_NULL;
    else if (is_number || *text.bytes == 't' || *text.bytes == 'f')
        value_from_untyped_slowly(text, point, value);
}
