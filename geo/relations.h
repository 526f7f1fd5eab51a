/* How two shapes relate in the plane, as Simple Features defines it. GEOS does the work. */
#pragma once

#include "geo/polygon_index.h"

enum relation {
    RELATION_INTERSECTS,
    RELATION_DISJOINT,
    RELATION_EQUALS,
    RELATION_TOUCHES,
    RELATION_WITHIN,
    RELATION_CONTAINS,
    RELATION_OVERLAPS,
    RELATION_CROSSES,
};

/* The relation that b has to a. */
static inline enum relation relation_converse(enum relation relation) {
    return relation == RELATION_WITHIN     ? RELATION_CONTAINS
           : relation == RELATION_CONTAINS ? RELATION_WITHIN
                                           : relation;
}

/* The locations in an area at which a point has the relation to it; not for disjoint. */
static inline unsigned relation_locations(enum relation relation) {
    return relation == RELATION_INTERSECTS ? LOCATION_INSIDE | LOCATION_BOUNDARY
           : relation == RELATION_WITHIN   ? LOCATION_INSIDE
           : relation == RELATION_TOUCHES  ? LOCATION_BOUNDARY
                                           : 0;
}

/* One thread's GEOS state. */
struct relater;

struct relater *relater_new(void);
void relater_free(struct relater *relater); /* NULL is allowed. */

/* Says that a shape will be `a` in many tests. It must last until the next call, which may be with
 * NULL. */
void relater_hold(struct relater *relater, const struct shape *shape);

/* Sets whether a has the relation to b. An invalid shape is repaired if GEOS stumbles on it; false
 * if even that fails. If `b_lasts`, b must outlive the relater, which keeps it prepared. */
bool relater_test(struct relater *relater, enum relation relation, const struct shape *a,
                  const struct shape *b, bool b_lasts, bool *holds);
