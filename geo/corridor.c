#include "geo/corridor.h"

#include "geo/proximity.h"

#include <string.h>

struct branch {
    struct corridor_part part;
    struct box track; /* Round its hops alone. */
};

/* The times, without these two, at which no other hop matters. */
struct turn {
    int64_t after_ms, before_ms;
};

struct corridor {
    int64_t slack_ms;
    size_t leaf_count;
    struct timed_hop *hops;
    struct turn *turns; /* One for each hop, and an empty one. */
    /* A binary tree: branch n holds branches 2n and 2n + 1, and hop i is branch leaf_count + i. */
    struct branch branches[];
};

#define BOX_EMPTY ((struct box){INT32_MAX, INT32_MAX, INT32_MIN, INT32_MIN})

static struct branch branch_around(const struct branch *a, const struct branch *b) {
    return (struct branch){{box_around_both(a->part.box, b->part.box),
                            MIN(a->part.first_ms, b->part.first_ms),
                            MAX(a->part.last_ms, b->part.last_ms)},
                           box_around_both(a->track, b->track)};
}

static void find_turns(struct corridor *corridor, size_t count) {
    const struct branch *leaves = corridor->branches + corridor->leaf_count;
    int64_t latest_ms = INT64_MIN, earliest_ms = INT64_MAX;
    for (size_t i = 0, back = count - 1; i < count; i++, back--) {
        corridor->turns[i].after_ms = MAX(latest_ms, leaves[i].part.first_ms - 1);
        corridor->turns[back].before_ms = MIN(earliest_ms, leaves[back].part.last_ms + 1);
        latest_ms = MAX(latest_ms, leaves[i].part.last_ms);
        earliest_ms = MIN(earliest_ms, leaves[back].part.first_ms);
    }
    corridor->turns[count] = (struct turn){0};
}

struct corridor *corridor_new(const struct timed_hop *hops, size_t count, double distance_m,
                              int64_t slack_ms) {
    size_t leaf_count = (size_t)1 << g_bit_storage(count - 1);
    struct corridor *corridor =
        g_malloc(sizeof *corridor + 2 * leaf_count * sizeof *corridor->branches +
                 count * sizeof *hops + (count + 1) * sizeof *corridor->turns);
    struct branch *branches = corridor->branches;
    corridor->slack_ms = slack_ms;
    corridor->leaf_count = leaf_count;
    corridor->hops = memcpy(branches + 2 * leaf_count, hops, count * sizeof *hops);
    corridor->turns = (void *)(corridor->hops + count);
    for (size_t i = 0; i < count; i++)
        branches[leaf_count + i] =
            (struct branch){{hop_surroundings(hops[i].hop, distance_m), hops[i].first_ms - slack_ms,
                             hops[i].last_ms + slack_ms},
                            hop_surroundings(hops[i].hop, 0)};
    for (size_t i = count; i < leaf_count; i++)
        branches[leaf_count + i] = (struct branch){{BOX_EMPTY, INT64_MAX, INT64_MIN}, BOX_EMPTY};
    for (size_t i = leaf_count - 1; i > 0; i--)
        branches[i] = branch_around(&branches[2 * i], &branches[2 * i + 1]);
    find_turns(corridor, count);
    return corridor;
}

/* No less than the distance to the place at a fraction of a hop, and it takes no trigonometry. */
static double flat_distance_m(struct hop hop, double fraction, struct point point) {
    double east_e7 = hop.from.lon_e7 + fraction * hop.east_e7 - point.lon_e7,
           north_e7 = hop.from.lat_e7 + fraction * hop.north_e7 - point.lat_e7;
    return sqrt(east_e7 * east_e7 + north_e7 * north_e7) * (DEGREE_M / DEGREE_E7);
}

static double distance_to_hop_m(const struct corridor *corridor, const struct corridor_walk *walk,
                                struct point point, int64_t time_ms) {
    const struct timed_hop *timed = &corridor->hops[walk->hop];
    double span_ms = (double)(timed->last_ms - timed->first_ms), first = 0, last = 1;
    if (span_ms > 0) {
        first = MAX(0, (double)(time_ms - corridor->slack_ms - timed->first_ms) / span_ms);
        last = MIN(1, (double)(time_ms + corridor->slack_ms - timed->first_ms) / span_ms);
    }
    double flat_m = flat_distance_m(timed->hop, first, point);
    return flat_m < walk->enough_m
               ? flat_m
               : hop_distance_m(timed->hop, first, last, vector_from_point(point));
}

static bool part_holds(const struct corridor_part *part, struct point point, int64_t time_ms) {
    return time_ms >= part->first_ms && time_ms <= part->last_ms &&
           plain_box_holds(part->box, point);
}

static double distance_to_box_m(struct box box, struct point point) {
    struct position low = position_of_point((struct point){box.west_e7, box.south_e7}),
                    high = position_of_point((struct point){box.east_e7, box.north_e7});
    return envelope_nearest_m((struct envelope){low.lon, low.lat, high.lon, high.lat},
                              position_of_point(point));
}

/* Lowers `least_m`, in a branch that holds the point. With a long slack many hops do, so the nearer
 * half goes first, and a half that cannot come nearer is passed by. */
static double search(const struct corridor *corridor, size_t index, struct point point,
                     int64_t time_ms, double least_m, struct corridor_walk *walk) {
    if (index >= corridor->leaf_count) {
        walk->hop = index - corridor->leaf_count;
        return fmin(least_m, distance_to_hop_m(corridor, walk, point, time_ms));
    }
    const struct branch *halves = &corridor->branches[2 * index];
    bool holds[] = {part_holds(&halves[0].part, point, time_ms),
                    part_holds(&halves[1].part, point, time_ms)};
    double bounds_m[2];
    for (size_t i = 0; i < 2; i++)
        bounds_m[i] = !holds[i]   ? INFINITY
                      : holds[!i] ? distance_to_box_m(halves[i].track, point)
                                  : 0;
    size_t half = bounds_m[1] < bounds_m[0];
    for (int turn = 0; turn < 2 && bounds_m[half] < least_m && least_m >= walk->enough_m;
         turn++, half = !half)
        least_m = search(corridor, 2 * index + half, point, time_ms, least_m, walk);
    return least_m;
}

double corridor_distance_m(const struct corridor *corridor, struct point point, int64_t time_ms,
                           struct corridor_walk *walk) {
    size_t likely = walk->hop + (time_ms >= corridor->turns[walk->hop].before_ms);
    struct turn turn = corridor->turns[likely];
    size_t start =
        time_ms > turn.after_ms && time_ms < turn.before_ms ? corridor->leaf_count + likely : 1;
    return part_holds(&corridor->branches[start].part, point, time_ms)
               ? search(corridor, start, point, time_ms, INFINITY, walk)
               : INFINITY;
}

size_t corridor_outline(const struct corridor *corridor, struct corridor_part *parts, size_t most) {
    size_t level = MIN(most, corridor->leaf_count), count = 0;
    for (size_t i = level; i < 2 * level; i++)
        if (corridor->branches[i].part.first_ms <= corridor->branches[i].part.last_ms)
            parts[count++] = corridor->branches[i].part;
    return count;
}
