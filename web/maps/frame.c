#include "web/maps/frame.h"

#include "geo/proximity.h"

#define MERCATOR_MOST_LAT 89.99 /* The poles are infinitely far. */
#define LEAST_PIXEL_DEGREES 1e-10

bool frame_make(struct frame *frame, enum crs crs, const double corners[4], int width, int height,
                struct error *error) {
    struct position least = crs_to_position(crs, corners), most = crs_to_position(crs, corners + 2);
    if (crs == CRS_MERCATOR) {
        least.lat = crs_to_position(crs, (double[]){corners[1], 0}).lon;
        most.lat = crs_to_position(crs, (double[]){corners[3], 0}).lon;
    }
    if (!(most.lon > least.lon && most.lat > least.lat))
        return error_set(error, ERROR_CONFIG,
                         "each minimum must be less than its maximum; to cross 180, go on past it");
    double reach = 180.0 * FRAME_MOST_WORLDS;
    if (MIN(least.lon, least.lat) < -reach || MAX(most.lon, most.lat) > reach)
        return error_set(error, ERROR_CONFIG, "it lies too far off the world");
    *frame = (struct frame){width,
                            height,
                            crs == CRS_MERCATOR,
                            least.lon,
                            most.lat,
                            width / (most.lon - least.lon),
                            height / (most.lat - least.lat)};
    return MAX(frame->pixels_per_degree_x, frame->pixels_per_degree_y) < 1 / LEAST_PIXEL_DEGREES ||
           error_set(error, ERROR_CONFIG, "it is too small for so many pixels");
}

struct frame frame_of_tile(int zoom, int x, int y) {
    double degrees = ldexp(360, -zoom), scale = TILE_PIXELS / degrees;
    return (struct frame){TILE_PIXELS,       TILE_PIXELS, true, x * degrees - 180,
                          180 - y * degrees, scale,       scale};
}

double frame_y(const struct frame *frame, double lat) {
    if (frame->is_mercator) {
        double sine = quarter_sine(MIN(fabs(lat), MERCATOR_MOST_LAT));
        lat = copysign(log((1 + sine) / (1 - sine)) * (0.5 / DEGREE_RADIANS), lat);
    }
    return (frame->top - lat) * frame->pixels_per_degree_y;
}

double frame_lat(const struct frame *frame, double y) {
    double up = frame->top - y / frame->pixels_per_degree_y;
    return frame->is_mercator ? 2 * atan(exp(up * DEGREE_RADIANS)) / DEGREE_RADIANS - 90 : up;
}

struct envelope frame_envelope(const struct frame *frame, double left, double top, double right,
                               double bottom) {
    return (struct envelope){frame_lon(frame, left), frame_lat(frame, bottom),
                             frame_lon(frame, right), frame_lat(frame, top)};
}
