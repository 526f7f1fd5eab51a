/* Where a picture lies on the world. Pixels count from its top left corner. Longitudes may go on
 * past 180, where the world repeats. */
#pragma once

#include "geo/crs.h"

enum {
    FRAME_MOST_PIXELS = 4096, /* Each way. */
    FRAME_MOST_WORLDS = 16,   /* Side by side. */
    TILE_PIXELS = 256,
    TILE_MOST_ZOOM = 24,
};

struct frame {
    int width, height;
    bool is_mercator;
    /* In degrees, or in Mercator's degrees, which are those of longitude. */
    double left, top, pixels_per_degree_x, pixels_per_degree_y;
};

/* `corners` are the least and then the greatest coordinates, each in the system's own order. */
bool frame_make(struct frame *frame, enum crs crs, const double corners[4], int width, int height,
                struct error *error);
struct frame frame_of_tile(int zoom, int x, int y);

static inline double frame_x(const struct frame *frame, double lon) {
    return (lon - frame->left) * frame->pixels_per_degree_x;
}

static inline double frame_lon(const struct frame *frame, double x) {
    return frame->left + x / frame->pixels_per_degree_x;
}

/* The less of the two, at the equator. */
static inline double frame_pixels_per_degree(const struct frame *frame) {
    return MIN(frame->pixels_per_degree_x, frame->pixels_per_degree_y);
}

double frame_y(const struct frame *frame, double lat);
double frame_lat(const struct frame *frame, double y);

/* What lies between two corners, given in pixels. It may stick out past 180 or a pole. */
struct envelope frame_envelope(const struct frame *frame, double left, double top, double right,
                               double bottom);

/* Each multiple of 360 degrees that moves `moved` to where it meets the longitudes of `view`. */
#define EACH_SHIFT(shift, moved, view)                                                             \
    for (int shift = first_shift(moved, view); (moved).west + shift <= (view).east; shift += 360)

static inline int first_shift(struct envelope moved, struct envelope view) {
    return 360 * (int)ceil((view.west - moved.east) / 360);
}
