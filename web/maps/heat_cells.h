/* The heat's cells under a picture. They are aligned to the world, and their size follows from the
 * scale alone, so that neighbouring pictures fit together. */
#pragma once

#include "web/maps/map.h"

/* The finest level whose cells are about three pixels wide or more. */
unsigned heat_level_for(double pixels_per_degree);
unsigned heat_level_of(const struct frame *frame);

/* The cells under the pixels from one corner up to another. It has no rows off the globe. */
struct heat_frame heat_cells_under(const struct frame *frame, int left, int top, int right,
                                   int bottom);

/* Where the ramp ends, in the measure's own unit, from what heat_peak() gave. */
double heat_ramp_end(enum measure measure, int64_t peak);

/* An index into palette_of_heat() for each pixel, from what heat_count() gave for all of the
 * picture. The caller frees it. */
uint8_t *heat_cells_paint(const struct frame *frame, const GArray *cells, enum measure measure,
                          int64_t peak);
