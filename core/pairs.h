/* Key-value pairs of words, and the radix sort that orders both cells and reports. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct pair {
    uint64_t key;
    int64_t value;
};

/* Stable. Takes a pass for every 11 bits in which keys differ, and none if they are in order. */
void pairs_sort(struct pair *pairs, size_t count);

/* The same for keys that only begin to tell the order. `compare` is given two pairs that tie. */
void pairs_sort_with(struct pair *pairs, size_t count, GCompareDataFunc compare, void *context);

/* Sorts an array of struct pair and leaves one per key, with the sum of its values, unless that is
 * zero. */
void pairs_total(GArray *pairs);

static inline GArray *pairs_new(void) {
    return g_array_new(FALSE, FALSE, sizeof(struct pair));
}
