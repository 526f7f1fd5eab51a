#include "core/pairs.h"

#include "core/pages.h"

#include <stdbool.h>
#include <string.h>

enum {
    DIGIT_BITS = 11,
    DIGITS = 1 << DIGIT_BITS,
    SMALL_BYTES = 1 << 20,
    FEW_PAIRS = 128, /* Inserting them is quicker than clearing the counts of digits. */
};

static void distribute(const struct pair *from, struct pair *to, size_t count, int shift) {
    size_t starts[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        starts[(from[i].key >> shift) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        starts[digit] += starts[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[starts[(from[i].key >> shift) % DIGITS]++] = from[i];
}

/* How many of the first are in order. */
static size_t run_length(const struct pair *pairs, size_t count) {
    size_t length = MIN(count, 1);
    while (length < count && pairs[length - 1].key <= pairs[length].key)
        length++;
    return length;
}

static struct pair *spare_new(size_t count) {
    size_t bytes = count * sizeof(struct pair);
    return bytes <= SMALL_BYTES ? g_malloc(bytes) : pages_resize(NULL, 0, bytes);
}

static void spare_free(struct pair *spare, size_t count) {
    if (count * sizeof *spare <= SMALL_BYTES)
        g_free(spare);
    else
        pages_resize(spare, count * sizeof *spare, 0);
}

static void insert_each(struct pair *pairs, size_t count) {
    for (size_t i = 1; i < count; i++) {
        struct pair moved = pairs[i];
        size_t at = i;
        for (; at > 0 && pairs[at - 1].key > moved.key; at--)
            pairs[at] = pairs[at - 1];
        pairs[at] = moved;
    }
}

void pairs_sort(struct pair *pairs, size_t count) {
    if (count <= FEW_PAIRS) {
        insert_each(pairs, count);
        return;
    }
    uint64_t differing = 0;
    if (run_length(pairs, count) == count)
        return;
    for (size_t i = 1; i < count; i++)
        differing |= pairs[i].key ^ pairs[0].key;
    struct pair *spare = spare_new(count), *from = pairs, *to = spare;
    while (differing) {
        int shift = __builtin_ctzll(differing);
        distribute(from, to, count, shift);
        differing &= ~((uint64_t)(DIGITS - 1) << shift);
        from = to;
        to = to == spare ? pairs : spare;
    }
    if (from == spare)
        memcpy(pairs, spare, count * sizeof *pairs);
    spare_free(spare, count);
}

void pairs_sort_with(struct pair *pairs, size_t count, GCompareDataFunc compare, void *context) {
    pairs_sort(pairs, count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && pairs[end].key == pairs[first].key)
            end++;
        if (end - first > 1)
            g_qsort_with_data(pairs + first, (int)(end - first), sizeof *pairs, compare, context);
    }
}

/* Adds the second run's values to the first's where their keys meet, and closes up the rest.
 * Returns how many those are. */
static size_t fold(struct pair *first, struct pair *second, const struct pair *end) {
    struct pair *kept = second;
    for (const struct pair *next = second; next < end; next++) {
        while (first < second - 1 && first->key < next->key)
            first++;
        if (first->key == next->key)
            first->value += next->value;
        else
            *kept++ = *next;
    }
    return (size_t)(kept - second);
}

/* Of two runs that are in order, such as two tasks' shares of a grid. Returns the new count. */
static size_t merge(struct pair *pairs, size_t second, size_t count) {
    size_t rest = fold(pairs, pairs + second, pairs + count);
    struct pair *spare = spare_new(rest + 1);
    memcpy(spare, pairs + second, rest * sizeof *pairs);
    for (size_t a = second, b = rest; b > 0;) {
        bool takes_a = a > 0 && pairs[a - 1].key > spare[b - 1].key;
        pairs[a + b - 1] = takes_a ? pairs[a - 1] : spare[b - 1];
        a -= takes_a;
        b -= !takes_a;
    }
    spare_free(spare, rest + 1);
    return second + rest;
}

void pairs_total(GArray *array) {
    struct pair *pairs = (void *)array->data;
    size_t first = run_length(pairs, array->len), rest = array->len - first;
    guint kept = 0;
    if (rest > 0 && run_length(pairs + first, rest) == rest)
        g_array_set_size(array, (guint)merge(pairs, first, array->len));
    else if (rest > 0)
        pairs_sort(pairs, array->len);
    for (guint i = 0; i < array->len;) {
        struct pair total = {.key = pairs[i].key};
        for (; i < array->len && pairs[i].key == total.key; i++)
            total.value += pairs[i].value;
        if (total.value != 0)
            pairs[kept++] = total;
    }
    g_array_set_size(array, kept);
}
