/* Small sums on integers. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <stdlib.h>

/* The greatest multiple of a positive `step` that is not above the number, which may be negative.
 */
static inline int64_t floor_to_multiple(int64_t number, int64_t step) {
    int64_t rest = number % step;
    return number - rest - (rest < 0 ? step : 0);
}

static inline uint64_t greatest_common_factor(uint64_t a, uint64_t b) {
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* From the kernel, so that processes which were forked from one another do not agree. */
static inline uint64_t random_word(void) {
    uint64_t word;
    arc4random_buf(&word, sizeof word);
    return word;
}
