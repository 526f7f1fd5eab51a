/* Says where positions lie with respect to a polygon, exactly and without allocating. An index
 * never changes, so threads may share it. */
#pragma once

#include "geo/shape.h"

/* Bits, so that they make sets. */
enum location {
    LOCATION_OUTSIDE = 1,
    LOCATION_BOUNDARY = 2,
    LOCATION_INSIDE = 4,
    LOCATION_ANY = 7,
};

struct polygon_index;

/* Of a polygon or a multipolygon, which is copied. Rings may wind either way. Where they cross,
 * the even-odd rule holds within each polygon, and the polygons add up. */
struct polygon_index *polygon_index_new(const struct shape *shape);
void polygon_index_free(struct polygon_index *index); /* NULL is allowed. */

enum location polygon_index_locate(const struct polygon_index *index, struct position position);
/* The location of all of an envelope, or LOCATION_ANY if it meets the boundary. */
enum location polygon_index_locate_envelope(const struct polygon_index *index,
                                            struct envelope envelope);
