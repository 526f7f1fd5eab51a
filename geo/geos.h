/* Between shapes and GEOS, for the files of this folder. */
#pragma once

#include "geo/shape.h"

#define GEOS_USE_ONLY_R_API
#include <geos_c.h>

/* A shape has all that GEOS demands of its arguments, so this does not fail. */
GEOSGeometry *geos_from_shape(GEOSContextHandle_t context, const struct shape *shape);
/* NULL is allowed, and gives NULL. */
struct shape *geos_to_shape(GEOSContextHandle_t context, const GEOSGeometry *geometry);

/* Keeps all that any outer ring encloses, less the holes. A polygon that encloses nothing goes, or
 * with `keeps_collapsed` becomes a line or a point. NULL on failure. */
GEOSGeometry *geos_make_valid(GEOSContextHandle_t context, const GEOSGeometry *geometry,
                              bool keeps_collapsed);
/* Valid, and with no parts that overlap. NULL on failure. */
GEOSGeometry *geos_repair(GEOSContextHandle_t context, const GEOSGeometry *geometry);
