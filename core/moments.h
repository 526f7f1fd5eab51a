/* The sum, mean and spread of some numbers. Decimals add up exactly, so in any order alike. */
#pragma once

#include "core/value.h"

/* A zeroed one is empty. */
struct moments {
    uint64_t count;
    __int128 decimal_sums[DECIMAL_DIGITS + 1]; /* By their places. */
    long double numeral_sum;
    /* Measuring from the first number keeps the spread of large, close numbers. */
    long double origin, offset_sum, squared_offset_sum;
};

/* Takes a decimal or a numeral, and its value_magnitude(). */
static inline void moments_add(struct moments *moments, const struct value *number,
                               long double magnitude) {
    if (moments->count++ == 0)
        moments->origin = magnitude;
    long double offset = magnitude - moments->origin;
    moments->offset_sum += offset;
    moments->squared_offset_sum += offset * offset;
    if (value_is_decimal(number))
        moments->decimal_sums[number->tag - VALUE_DECIMAL] += number->number;
    else
        moments->numeral_sum += magnitude;
}

/* False if it is no decimal. */
bool moments_exact_sum(const struct moments *moments, struct value *sum);
double moments_sum(const struct moments *moments);
/* Of a sample, so not a number for fewer than two. */
double moments_standard_deviation(const struct moments *moments);
