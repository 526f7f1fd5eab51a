/* One order for values of every type, to rank them by. */
#pragma once

#include "core/value.h"

#define THREE_WAY(a, b) (((a) > (b)) - ((a) < (b)))

/* By bytes, which for UTF-8 is by code point. */
static inline int text_order(struct text a, struct text b) {
    size_t shared = MIN(a.length, b.length);
    int order = shared > 0 ? memcmp(a.bytes, b.bytes, shared) : 0;
    return order ? order : THREE_WAY(a.length, b.length);
}

/* Gives equal values one spelling: null for absent, and for a number the shortest decimal, if
 * there is one. */
struct value value_plainest(struct value value);

/* Of a decimal or a numeral. It is infinite if the numeral is out of range. */
long double value_magnitude(const struct value *value);

/* Nulls, booleans, numbers, instants, text, then arrays and objects. */
int value_order(const struct value *a, const struct value *b);
/* For a radix sort: of two values with different keys, that with the lesser comes first. */
uint64_t value_order_key(const struct value *value);
