#include "geo/corridor.h"

#include <string.h>

struct corridor {
    int64_t slack_ms;
    size_t leaf_count;
    struct timed_hop *hops;
    /* A binary tree: part n holds parts 2n and 2n + 1, and hop i is part leaf_count + i. */
    struct corridor_part parts[];
};

#define PART_EMPTY                                                                                 \
    ((struct corridor_part){{INT32_MAX, INT32_MAX, INT32_MIN, INT32_MIN}, INT64_MAX, INT64_MIN})

static struct corridor_part part_around(struct corridor_part a, struct corridor_part b) {
    return (struct corridor_part){box_around_both(a.box, b.box), MIN(a.first_ms, b.first_ms),
                                  MAX(a.last_ms, b.last_ms)};
}

struct corridor *corridor_new(const struct timed_hop *hops, size_t count, double distance_m,
                              int64_t slack_ms) {
    size_t leaf_count = (size_t)1 << g_bit_storage(count - 1);
    struct corridor *corridor = g_malloc(
        sizeof *corridor + 2 * leaf_count * sizeof *corridor->parts + count * sizeof *hops);
    struct corridor_part *parts = corridor->parts;
    corridor->slack_ms = slack_ms;
    corridor->leaf_count = leaf_count;
    corridor->hops = memcpy(parts + 2 * leaf_count, hops, count * sizeof *hops);
    for (size_t i = 0; i < leaf_count; i++)
        parts[leaf_count + i] =
            i < count
                ? (struct corridor_part){hop_surroundings(hops[i].hop, distance_m),
                                         hops[i].first_ms - slack_ms, hops[i].last_ms + slack_ms}
                : PART_EMPTY;
    for (size_t i = leaf_count - 1; i > 0; i--)
        parts[i] = part_around(parts[2 * i], parts[2 * i + 1]);
    return corridor;
}

static double distance_to_hop_m(const struct timed_hop *timed, int64_t slack_ms, struct point point,
                                int64_t time_ms) {
    double span_ms = (double)(timed->last_ms - timed->first_ms), first = 0, last = 1;
    if (span_ms > 0) {
        first = fmax(0, (double)(time_ms - slack_ms - timed->first_ms) / span_ms);
        last = fmin(1, (double)(time_ms + slack_ms - timed->first_ms) / span_ms);
    }
    return hop_distance_m(timed->hop, first, last, vector_from_point(point));
}

static double search(const struct corridor *corridor, size_t index, struct point point,
                     int64_t time_ms) {
    const struct corridor_part *part = &corridor->parts[index];
    if (time_ms < part->first_ms || time_ms > part->last_ms || !plain_box_holds(part->box, point))
        return INFINITY;
    if (index >= corridor->leaf_count)
        return distance_to_hop_m(&corridor->hops[index - corridor->leaf_count], corridor->slack_ms,
                                 point, time_ms);
    return fmin(search(corridor, 2 * index, point, time_ms),
                search(corridor, 2 * index + 1, point, time_ms));
}

double corridor_distance_m(const struct corridor *corridor, struct point point, int64_t time_ms) {
    return search(corridor, 1, point, time_ms);
}

size_t corridor_outline(const struct corridor *corridor, struct corridor_part *parts, size_t most) {
    size_t level = MIN(most, corridor->leaf_count), count = 0;
    for (size_t i = level; i < 2 * level; i++)
        if (corridor->parts[i].first_ms <= corridor->parts[i].last_ms)
            parts[count++] = corridor->parts[i];
    return count;
}
