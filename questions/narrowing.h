/* Writes the CQL with which a question leaves out what cannot matter to it. */
#pragma once

#include "geo/box.h"

#include <glib.h>

/* Each appends one condition. */

/* Both ends are included, and may lie outside the years. */
void narrow_to_times(GString *cql, int64_t first_ms, int64_t last_ms);
void narrow_to_box(GString *cql, struct box box);
/* The same by lon and lat, so that no geometry has to be read. */
void narrow_to_points_in(GString *cql, struct box box);
/* With a margin, so that no rounding can lose a point. */
void narrow_to_circle(GString *cql, struct point centre, double radius_m);
/* There is at least one, and they end with NULL. */
void narrow_to_targets(GString *cql, const char *const *ids);
