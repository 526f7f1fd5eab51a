/* Shapes made from shapes, by GEOS. The caller frees them. They may be empty, and are NULL on
 * failure. Invalid polygons are repaired on the way. */
#pragma once

#include "geo/shape.h"

enum {
    BUFFER_MOST_M = 5000000
};

struct shape *shape_intersection(const struct shape *a, const struct shape *b);
/* Of an array of struct shape pointers. */
struct shape *shape_union(const GPtrArray *shapes);

/* All that is within a distance of a shape on the globe, split at 180; or, if the distance is
 * negative, all of its polygons that is deeper inside. Its outline is right to 0.3% of the
 * distance, or 10 cm along a long edge. It fails beyond BUFFER_MOST_M. */
struct shape *shape_buffer(const struct shape *shape, double distance_m);
