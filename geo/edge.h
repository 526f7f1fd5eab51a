/* How distances follow an edge that is straight in longitude and latitude: it is halved until its
 * pieces are like great-circle arcs. */
#pragma once

#include "geo/proximity.h"

/* A point is an edge of no length. */
struct edge {
    struct position from, to;
};

static inline struct position edge_middle(struct edge edge) {
    return (struct position){(edge.from.lon + edge.to.lon) / 2, (edge.from.lat + edge.to.lat) / 2};
}

/* No place on it is farther than this from its middle. */
static inline double edge_radius_m(struct edge edge) {
    return envelope_radius_m(envelope_between(edge.from, edge.to));
}

static inline double edge_turn_radians(struct edge edge) {
    return fabs(edge.to.lon - edge.from.lon) * DEGREE_RADIANS;
}

/* Whether the arc between its ends can stand in for it. They are at most half of its turn times its
 * radius apart. */
static inline bool edge_is_like_arc(struct edge edge, double radius_m) {
    return radius_m < EARTH_RADIUS_M / 10 &&
           edge_turn_radians(edge) * radius_m <= OUTLINE_TOLERANCE_M;
}

/* Whether the place on an arc that is nearest to a unit vector lies between its ends. `pole` is set
 * at right angles to the arc's plane. */
static inline bool arc_faces(const struct vector ends[2], struct vector place,
                             struct vector *pole) {
    /* Through the chord, which keeps the precision of a short arc. */
    *pole = vector_cross(ends[0], vector_subtract(ends[1], ends[0]));
    return vector_dot(vector_cross(ends[0], place), *pole) > 0 &&
           vector_dot(vector_cross(place, ends[1]), *pole) > 0;
}
