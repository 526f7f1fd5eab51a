/* The way from one report to the next: straight in longitude and latitude, the short way round. */
#pragma once

#include "geo/box.h"
#include "geo/geodesy.h"

#include <glib.h>

struct hop {
    struct point from;
    int32_t east_e7, north_e7; /* At most half a circle each. */
};

static inline struct hop hop_between(struct point from, struct point to) {
    int64_t east_e7 = (int64_t)to.lon_e7 - from.lon_e7;
    if (ABS(east_e7) > LON_MAX_E7)
        east_e7 += east_e7 > 0 ? -FULL_CIRCLE_E7 : FULL_CIRCLE_E7;
    return (struct hop){from, (int32_t)east_e7, to.lat_e7 - from.lat_e7};
}

/* Past 180 or -180 if the hop crosses the antimeridian. */
static inline int64_t hop_end_lon_e7(struct hop hop) {
    return (int64_t)hop.from.lon_e7 + hop.east_e7;
}

static inline bool hop_crosses_antimeridian(struct hop hop) {
    return ABS(hop_end_lon_e7(hop)) > LON_MAX_E7;
}

/* Where it does so, on the side that it starts from. */
struct point hop_crossing(struct hop hop);

/* A box that holds all within a distance of the hop. It does not cross the antimeridian, but goes
 * right round the globe instead. */
struct box hop_surroundings(struct hop hop, double distance_m);

/* For such a box. Its edges are inside. */
static inline bool plain_box_holds(struct box box, struct point point) {
    return (point.lon_e7 >= box.west_e7) & (point.lon_e7 <= box.east_e7) &
           (point.lat_e7 >= box.south_e7) & (point.lat_e7 <= box.north_e7);
}

/* The least distance from a unit vector to the part of the hop between two fractions of its way. */
double hop_distance_m(struct hop hop, double first, double last, struct vector place);
