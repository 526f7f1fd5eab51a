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

/* CSV keeps .5, +11, -05, 5. and numbers with spaces around them as text, since JSON has no such
 * numbers. This makes them numerals, to be ranked but not to be written. 007 may be a code. */
static inline struct value value_to_rank(struct value value) {
    struct number number;
    if (value.tag != VALUE_TEXT || value.text.length < 2 || *value.text.bytes > '9')
        return value;
    const char *first = value.text.bytes, last = text_end(value.text)[-1];
    bool is_padded = value.text.length > 2 && first[0] == '-' && first[1] == '0' && first[2] != '.';
    if ((*first == '+' || *first == ' ' || first[*first == '-'] == '.' || is_padded ||
         last == '.' || last == ' ') &&
        number_of_text(value.text, &number))
        return (struct value){VALUE_NUMERAL, .text = text_trim(value.text)};
    return value;
}

/* Nulls, booleans, text before "0", numbers up to zero, text that starts with 0, other numbers,
 * instants, other text, then arrays and objects. Text goes by code point. So a column of CSV that
 * is padded, from -10 to 100, is in order. */
int value_order(const struct value *a, const struct value *b);
/* For a radix sort: of two values with different keys, that with the lesser comes first. */
uint64_t value_order_key(const struct value *value);

/* The order of the values as they rank. It tells even equal numbers apart by their spelling, so
 * that the order in which they come decides nothing. */
int value_strict_order(const struct value *a, const struct value *b);
