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

/* Of two runs that are in order, such as two tasks' shares of a grid. */
static void merge(const struct pair *from, struct pair *to, size_t second, size_t count) {
    const struct pair *a = from, *b = from + second;
    while (a < from + second && b < from + count) {
        bool takes_b = b->key < a->key;
        *to++ = *(takes_b ? b : a);
        a += !takes_b;
        b += takes_b;
    }
    memcpy(mempcpy(to, a, (size_t)(from + second - a) * sizeof *a), b,
           (size_t)(from + count - b) * sizeof *b);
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
    size_t descents = 0, last_descent = 0;
    for (size_t i = 1; i < count; i++) {
        differing |= pairs[i].key ^ pairs[0].key;
        descents += pairs[i - 1].key > pairs[i].key;
        last_descent = pairs[i - 1].key > pairs[i].key ? i : last_descent;
    }
    if (descents == 0)
        return;
    size_t bytes = count * sizeof *pairs;
    struct pair *spare = bytes <= SMALL_BYTES ? g_malloc(bytes) : pages_resize(NULL, 0, bytes);
    struct pair *from = pairs, *to = spare;
    if (descents == 1)
        merge(pairs, from = spare, last_descent, count);
    while (descents > 1 && differing) {
        int shift = __builtin_ctzll(differing);
        distribute(from, to, count, shift);
        differing &= ~((uint64_t)(DIGITS - 1) << shift);
        from = to;
        to = to == spare ? pairs : spare;
    }
    if (from == spare)
        memcpy(pairs, spare, bytes);
    if (bytes <= SMALL_BYTES)
        g_free(spare);
    else
        pages_resize(spare, bytes, 0);
}

void pairs_total(GArray *array) {
    struct pair *pairs = (void *)array->data;
    guint kept = 0;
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
