/* A finished grid as a file. `cells` is an array of struct pair, a cell and its weight, as
 * pairs_total() leaves it. */
#pragma once

#include "core/error.h"
#include "core/pairs.h"
#include "geo/grid.h"
#include "geo/measure.h"

enum {
    RASTER_PIXEL_LIMIT = 1 << 28
};

/* `column,row,weight` under that header. */
void raster_write_csv(GString *out, const GArray *cells, enum measure measure);

/* A pixel for each cell, north up, with empty cells transparent. */
bool raster_write_png(GString *out, const GArray *cells, enum measure measure,
                      struct grid_size size, struct error *error);
