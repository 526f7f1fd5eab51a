/* When two moving things are within some distance of one another, to the millisecond. */
#pragma once

#include "geo/geodesy.h"

struct sighting {
    int64_t time_ms;
    struct vector place; /* A unit vector. */
    double height;       /* In any unit; NaN if it is not known. */
};

/* From one sighting to a later one along the great circle, with the height changing evenly. It
 * covers the milliseconds after the first up to the second. If they are the same, it covers that
 * one. */
struct stride {
    const struct sighting *from, *to;
};

static inline int64_t stride_first_ms(struct stride stride) {
    return stride.from->time_ms + (stride.from != stride.to);
}

/* The unit vector at a time that it covers. */
struct vector stride_place(struct stride stride, int64_t time_ms);

/* The most that it rises above the straight line between its ends, in radii of the globe. */
double stride_bulge(struct stride stride);

/* Two things are within it if they meet both limits. An unknown height meets its limit. */
struct separation {
    double chord; /* Through the globe, in its radii. */
    double height;
};

struct separation separation_make(double distance_m, double height);

/* How much of the separation it can add to its distance from anything: at most 1, which is all. */
double stride_share(struct stride stride, struct separation separation);

/* Two strides, over times that both cover. */
struct approach {
    struct stride a, b;
    int64_t first_ms, last_ms;
};

/* How much of the separation lies between them at the end. */
double approach_last_share(const struct approach *approach, struct separation separation);

/* The first time at which they are within the separation, or beyond it; else past `last_ms`. */
int64_t approach_first_within(const struct approach *approach, struct separation separation);
int64_t approach_first_beyond(const struct approach *approach, struct separation separation);
