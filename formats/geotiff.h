#pragma once

#include "formats/raster.h"

/* Cells as in raster.h, as one band in EPSG:4326, north up. Counts are unsigned 32-bit integers
 * unless one is too large; then, like seconds, they are doubles. Across the antimeridian,
 * longitudes run on past 180. */
bool geotiff_write(GString *out, const GArray *cells, enum measure measure, struct box area,
                   struct grid_size size, struct error *error);
