/* What the formats that hold geometries have in common. */
#pragma once

#include "geo/shape.h"

#define OPEN_RING_WARNING "repaired: a ring was not closed"

/* As shape_parse_geojson(), but it closes rings that are open, and says whether there were any. */
struct shape *geometry_parse(struct text geojson, bool *was_open, struct error *error);

/* From west, south, east and north; it crosses 180 if west is the greater. NULL, with an
 * ERROR_INPUT, if they are no box. */
struct shape *geometry_of_box(const double degrees[4], struct error *error);

/* Fails, with an ERROR_INPUT, unless a GeoJSON `crs` or an SRID is within metres of WGS84's
 * longitude and latitude, or names no system at all. */
bool geometry_check_system(struct text name, struct error *error);
