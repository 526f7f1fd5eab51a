#pragma once

#include "formats/raster.h"

struct geotiff {
    const GArray *cells; /* As in raster.h. */
    enum measure measure;
    struct box area;
    struct grid_size size;
    bool hides_zero; /* It is declared as the no-data value. */
};

/* One band in EPSG:4326, north up. Counts are unsigned 32-bit integers unless one is too large;
 * then, like seconds, they are doubles. Across the antimeridian, longitudes run on past 180. */
bool geotiff_write(GString *out, const struct geotiff *image, struct error *error);
