#include "core/value_order.h"

#include <math.h>
#include <stdlib.h>

long double value_magnitude(const struct value *value) {
    if (value_is_decimal(value))
        return (long double)value->number / powers_of_ten[value->tag - VALUE_DECIMAL];
    char room[64] = "";
    g_autofree char *copy =
        value->text.length < sizeof room ? NULL : g_strndup(value->text.bytes, value->text.length);
    return strtold(copy ? copy : memcpy(room, value->text.bytes, value->text.length), NULL);
}

static struct value numeral_as_decimal(struct value numeral) {
    long double magnitude = value_magnitude(&numeral);
    unsigned scale = DECIMAL_DIGITS;
    while (scale > 0 && fabsl(magnitude) >= powers_of_ten[DECIMAL_DIGITS - scale])
        scale--;
    struct value decimal = value_decimal(0, scale);
    bool is_same = fabsl(magnitude) < powers_of_ten[DECIMAL_DIGITS] &&
                   value_rescale(&numeral, scale, &decimal.number) &&
                   value_magnitude(&decimal) == magnitude;
    return is_same ? decimal : numeral;
}

struct value value_plainest(struct value value) {
    if (value_is_missing(&value))
        return (struct value){.tag = VALUE_NULL};
    if (value.tag == VALUE_NUMERAL)
        value = numeral_as_decimal(value);
    for (; value.tag > VALUE_DECIMAL && value.number % 10 == 0; value.tag--)
        value.number /= 10;
    return value;
}

enum kind {
    KIND_NULL,
    KIND_BOOLEAN,
    KIND_NUMBER,
    KIND_INSTANT,
    KIND_TEXT,
    KIND_JSON,
};

static enum kind kind_of(const struct value *value) {
    static const enum kind kinds[] = {[VALUE_BOOLEAN] = KIND_BOOLEAN,
                                      [VALUE_TEXT] = KIND_TEXT,
                                      [VALUE_NUMERAL] = KIND_NUMBER,
                                      [VALUE_JSON] = KIND_JSON,
                                      [VALUE_INSTANT] = KIND_INSTANT};
    return value_is_decimal(value) ? KIND_NUMBER : kinds[value->tag];
}

int value_order(const struct value *a, const struct value *b) {
    if (kind_of(a) != kind_of(b) || kind_of(a) == KIND_NULL)
        return THREE_WAY(kind_of(a), kind_of(b));
    if (kind_of(a) >= KIND_TEXT)
        return text_order(a->text, b->text);
    if (a->tag == b->tag && a->tag != VALUE_NUMERAL)
        return THREE_WAY(a->number, b->number);
    long double left = value_magnitude(a), right = value_magnitude(b);
    /* Numerals can differ by less than that shows. */
    return left == right && a->tag == b->tag ? text_order(a->text, b->text)
                                             : THREE_WAY(left, right);
}

uint64_t value_order_key(const struct value *value) {
    enum {
        KIND_BITS = 3
    };
    const uint64_t sign = UINT64_C(1) << 63;
    uint64_t key = 0;
    if (kind_of(value) >= KIND_TEXT) {
        memcpy(&key, value->text.bytes, MIN(value->text.length, sizeof key));
        key = GUINT64_FROM_BE(key);
    } else if (kind_of(value) == KIND_NUMBER) {
        key = load_word(&(double){(double)value_magnitude(value) + 0.0});
        key = key & sign ? ~key : key | sign;
    } else if (kind_of(value) == KIND_INSTANT) {
        key = ((uint64_t)value->number << KIND_BITS) ^ sign;
    }
    return (uint64_t)kind_of(value) << (64 - KIND_BITS) | key >> KIND_BITS;
}
