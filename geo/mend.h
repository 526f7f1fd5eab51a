/* Makes of a shape, as someone drew it, one that is valid and lies within -180 to 180. */
#pragma once

#include "geo/shape.h"

struct mender; /* For one thread. */

struct mender *mender_new(void);
void mender_free(struct mender *mender);

/* What was found. */
struct mending {
    bool has_changed;
    char invalidity[128]; /* Why it was repaired, and where; or empty. */
    bool has_long_edge;   /* Of over 180 degrees, which may have been meant to go the other way. */
};

/* Fails, with an ERROR_INPUT, unless the coordinates can be degrees. Longitudes may go once more
 * round the world. */
bool shape_check_degrees(const struct shape *shape, struct error *error);

/* A new shape in place of one with an invalid polygon, for which GEOS would give wrong answers
 * without a word. NULL if there is no need, or no way. It is repaired as below, but not wrapped,
 * and a polygon that encloses nothing becomes a line or a point. */
struct shape *shape_repair(const struct shape *shape);

/* May free the shape and put another in its place. A repair keeps all that any outer ring encloses,
 * less the holes, and gives only polygons. False, with an ERROR_INPUT, if the shape is empty, is
 * not in degrees, or is a polygon that encloses nothing. */
bool mender_mend(struct mender *mender, struct shape **shape, struct mending *mending,
                 struct error *error);
