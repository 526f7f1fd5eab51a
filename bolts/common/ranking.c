#include "bolts/common/ranking.h"

#include "core/value_order.h"

struct number value_number(const struct value *value) {
    struct number number;
    if (value_is_decimal(value))
        return number_exact(value->number, (int)(value->tag - VALUE_DECIMAL));
    if (number_parse(value->text, true, &number))
        return number;
    g_autofree char *very_long = g_strndup(value->text.bytes, value->text.length);
    return (struct number){.places = NUMBER_INEXACT, .real = g_ascii_strtod(very_long, NULL)};
}

struct value number_as_decimal(struct number number, struct value otherwise) {
    number = number_trim_zeros(number);
    return number.places != NUMBER_INEXACT && number.places <= DECIMAL_DIGITS &&
                   ABS(number.digits) < powers_of_ten[DECIMAL_DIGITS]
               ? value_decimal((int64_t)number.digits, (unsigned)number.places)
               : otherwise;
}

struct value value_plainest(struct value value) {
    if (value_is_missing(&value))
        return (struct value){.tag = VALUE_NULL};
    if (value.tag == VALUE_NUMERAL)
        return number_as_decimal(value_number(&value), value);
    return value_trim_zeros(value);
}

enum kind {
    KIND_NULL,
    KIND_BOOLEAN,
    KIND_EARLY_TEXT,
    KIND_NUMBER_TO_ZERO,
    KIND_PADDED_TEXT,
    KIND_POSITIVE_NUMBER,
    KIND_INSTANT,
    KIND_TEXT,
    KIND_JSON,
};

static bool is_positive(const struct value *value) {
    struct number number = value_number(value);
    return number.places == NUMBER_INEXACT ? number.real > 0 : number.digits > 0;
}

static enum kind kind_of(const struct value *value) {
    static const enum kind kinds[] = {[VALUE_BOOLEAN] = KIND_BOOLEAN,
                                      [VALUE_TEXT] = KIND_TEXT,
                                      [VALUE_JSON] = KIND_JSON,
                                      [VALUE_INSTANT] = KIND_INSTANT};
    if (value->tag == VALUE_TEXT && (value->text.length == 0 || (uint8_t)*value->text.bytes <= '0'))
        return text_starts_with(value->text, "0") ? KIND_PADDED_TEXT : KIND_EARLY_TEXT;
    if (value_is_number(value))
        return is_positive(value) ? KIND_POSITIVE_NUMBER : KIND_NUMBER_TO_ZERO;
    return kinds[value->tag];
}

static bool goes_by_bytes(enum kind kind) {
    return kind == KIND_EARLY_TEXT || kind == KIND_PADDED_TEXT || kind >= KIND_TEXT;
}

int value_order(const struct value *a, const struct value *b) {
    if (!value_is_number(a) || !value_is_number(b)) {
        enum kind kind = kind_of(a), other = kind_of(b);
        if (kind != other || kind == KIND_NULL)
            return THREE_WAY(kind, other);
        if (goes_by_bytes(kind))
            return text_order(a->text, b->text);
    }
    if (a->tag == b->tag && a->tag != VALUE_NUMERAL)
        return THREE_WAY(a->number, b->number);
    struct number left = value_number(a), right = value_number(b);
    int order = number_compare(&left, &right);
    /* Numerals can be spelled in two ways, or differ by less than a double shows. */
    return order == 0 && a->tag == b->tag ? text_order(a->text, b->text) : order;
}

uint64_t value_order_key(const struct value *value) {
    enum {
        KIND_BITS = 4
    };
    const uint64_t sign = UINT64_C(1) << 63;
    uint64_t key = 0;
    enum kind kind = kind_of(value);
    if (goes_by_bytes(kind)) {
        memcpy(&key, value->text.bytes, MIN(value->text.length, sizeof key));
        key = GUINT64_FROM_BE(key);
    } else if (value_is_number(value)) {
        struct number number = value_number(value);
        key = load_word(&(double){number_real(&number) + 0.0});
        key = key & sign ? ~key : key | sign;
    } else if (kind == KIND_INSTANT) {
        key = ((uint64_t)value->number << KIND_BITS) ^ sign;
    }
    return (uint64_t)kind << (64 - KIND_BITS) | key >> KIND_BITS;
}

int value_strict_order(const struct value *a, const struct value *b) {
    struct value left = value_to_rank(*a), right = value_to_rank(*b);
    int order = value_order(&left, &right);
    order = order ? order : THREE_WAY(a->tag, b->tag);
    return order == 0 && a->tag == VALUE_TEXT ? text_order(a->text, b->text) : order;
}
