/* One order for values of every type, to rank them by. Unlike a filter's comparisons, it does not
 * read "7" as a number. */
#pragma once

#include "filter/number.h"

static inline bool value_is_number(const struct value *value) {
    return value_is_decimal(value) || value->tag == VALUE_NUMERAL;
}

/* Of a decimal or a numeral. It is infinite if the numeral is out of range. */
struct number value_number(const struct value *value);

/* The shortest decimal that equals the number, or `otherwise` if none does. */
struct value number_as_decimal(struct number number, struct value otherwise);

/* Gives equal values one spelling: null for absent, and for a number the shortest decimal, if
 * there is one. */
struct value value_plainest(struct value value);

/* CSV keeps .5 and +11 as text, since JSON has no such numbers. This makes them numerals, to be
 * ranked but not to be written. */
static inline struct value value_to_rank(struct value value) {
    struct number number;
    if (value.tag != VALUE_TEXT || value.text.length < 2)
        return value;
    const char *first = value.text.bytes;
    if ((*first == '+' || first[*first == '-'] == '.') && number_parse(value.text, false, &number))
        value.tag = VALUE_NUMERAL;
    return value;
}

/* Nulls, booleans, text before "1", numbers, instants, other text, then arrays and objects. Text
 * goes by code point. So a column of CSV that is padded, from 01 to 12, is in order. */
int value_order(const struct value *a, const struct value *b);
/* For a radix sort: of two values with different keys, that with the lesser comes first. */
uint64_t value_order_key(const struct value *value);
