/* The places and times near a track. It never changes once built, so threads may share it. */
#pragma once

#include "geo/hop.h"

/* A hop and when it was made. A lone report is a hop to itself. */
struct timed_hop {
    struct hop hop;
    int64_t first_ms, last_ms;
};

struct corridor;

/* There must be a hop. They are copied, and are quickest to search in time order. The result is one
 * block, for g_free(). */
struct corridor *corridor_new(const struct timed_hop *hops, size_t count, double distance_m,
                              int64_t slack_ms);

/* It is kept from call to call, which makes points in time order quicker. */
struct corridor_walk {
    double enough_m; /* A distance below this need not be the least. */
    size_t hop;      /* Zero at first. */
};

/* The least distance from a point to where the track was within the slack of a time. Beyond the
 * corridor's distance, it may be too high or infinite. */
double corridor_distance_m(const struct corridor *corridor, struct point point, int64_t time_ms,
                           struct corridor_walk *walk);

/* With its edges and ends. The box does not cross 180, and the times may lie outside the years. */
struct corridor_part {
    struct box box;
    int64_t first_ms, last_ms;
};

/* Writes at most `most` parts, a power of two, that together hold it. Returns how many. */
size_t corridor_outline(const struct corridor *corridor, struct corridor_part *parts, size_t most);
