/* One layer's features as pixels. A pixel says only how near the nearest mark is, and whether it is
 * inside a polygon. So the order of drawing does not matter, neighbouring pictures fit together,
 * and four bits with a palette are enough. */
#pragma once

#include "formats/png_writer.h"
#include "web/maps/frame.h"

enum {
    MARK_REACH_PIXELS = 5, /* No mark goes farther from its feature. */
    INK_PER_PIXEL = 4,     /* Ink rises by this from a mark's rim inwards. */
    INK_FULL = 7,
    INK_INSIDE = 8, /* Is added. */
    INK_COLOURS = 16,
};

struct canvas;

struct canvas *canvas_new(const struct frame *frame);
void canvas_free(struct canvas *canvas); /* NULL is allowed. */

/* All that can leave a mark. */
struct envelope canvas_view(const struct canvas *canvas);

/* Those that are POINT_NONE are left out. */
void canvas_add_points(struct canvas *canvas, const struct point *points, size_t count);
/* Edges are straight in longitude and latitude. With a radius, its points are circles. */
void canvas_add_shape(struct canvas *canvas, const struct shape *shape, double radius_m);

/* Once, after the last feature. The pixels are the canvas's; the caller adds the palette. */
struct picture canvas_finish(struct canvas *canvas);
