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
 * the even-odd rule holds within each polygon, and the polygons add up. Lines may be indexed too,
 * but then only their boundary means anything. */
struct polygon_index *polygon_index_new(const struct shape *shape);
void polygon_index_free(struct polygon_index *index); /* NULL is allowed. */

enum location polygon_index_locate(const struct polygon_index *index, struct position position);
/* The location of all of an envelope, or LOCATION_ANY if it meets the boundary. */
enum location polygon_index_locate_envelope(const struct polygon_index *index,
                                            struct envelope envelope);

/* Where a straight way meets an edge, as a fraction of that way. */
struct meeting {
    double fraction;
    /* 1 if it crosses to the edge's left, -1 to its right, and 0 if it only touches. What lies on
     * an edge counts as just east of it, so that ways end to end cross it once. */
    int turn;
};

/* Appends a struct meeting for each edge that is met and is not parallel, in no order. */
void polygon_index_meet(const struct polygon_index *index, struct position from, struct position to,
                        GArray *meetings);
