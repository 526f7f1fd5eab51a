/* How the cells of the atlas and the gazetteer are addressed. A cell is a square whose side is
 * 2^bits units of 1e-7 degree, and its children lie in a row, from the south-west. */
#pragma once

#include "geo/shape.h"

enum {
    FAN_BITS = 2, /* A cell splits two levels at a time. */
    FAN = 1 << FAN_BITS,
    ROOT_BITS = 32,
};

/* From the root's west or south edge. */
static inline uint32_t quadtree_offset_e7(int32_t degrees_e7) {
    return (uint32_t)degrees_e7 ^ 1u << 31;
}

/* Which of a cell's children, each of so many bits, holds a point that is in that cell. */
static inline uint32_t quadtree_child(struct point point, unsigned bits) {
    return (quadtree_offset_e7(point.lat_e7) >> bits) % FAN * FAN +
           (quadtree_offset_e7(point.lon_e7) >> bits) % FAN;
}

/* A cell, and where it is. */
struct square {
    uint32_t index;
    unsigned bits;
    int64_t west_e7, south_e7;
};

static inline struct square square_around(struct point point, uint32_t index, unsigned bits) {
    int64_t across_e7 = quadtree_offset_e7(point.lon_e7), up_e7 = quadtree_offset_e7(point.lat_e7);
    return (struct square){index, bits, INT32_MIN + (across_e7 >> bits << bits),
                           INT32_MIN + (up_e7 >> bits << bits)};
}

/* With a margin, and cut to the globe, so it may be empty. */
static inline struct envelope square_envelope(struct square square, int margin_e7) {
    int64_t side_e7 = (int64_t)1 << square.bits;
    return (struct envelope){MAX((double)(square.west_e7 - margin_e7) / DEGREE_E7, -180),
                             MAX((double)(square.south_e7 - margin_e7) / DEGREE_E7, -90),
                             MIN((double)(square.west_e7 + side_e7 + margin_e7) / DEGREE_E7, 180),
                             MIN((double)(square.south_e7 + side_e7 + margin_e7) / DEGREE_E7, 90)};
}
