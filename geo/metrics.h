/* The sizes of shapes on the globe, whose edges are straight in longitude and latitude. */
#pragma once

#include "geo/shape.h"

/* Of its polygons, less their holes. Rings may wind either way. */
double shape_area_m2(const struct shape *shape);
/* Of its lines and rings. Its latitudes must be degrees. */
double shape_length_m(const struct shape *shape);
