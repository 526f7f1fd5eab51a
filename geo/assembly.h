/* Puts polygons together from the loose lines of their rings. */
#pragma once

#include "geo/shape.h"

struct segment {
    struct point from, to;
};

/* All that lies within an odd number of rings, as a valid polygon or multipolygon. Segments may be
 * in any order and direction, and are reordered. NULL if they do not close, or enclose nothing. */
struct shape *shape_assemble(struct segment *segments, size_t count);
