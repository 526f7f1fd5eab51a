#include "geo/metrics.h"

#include "geo/geodesy.h"

/* The integral of sin(latitude) over longitude, which has a closed form along each edge. */
static double ring_steradians(const struct shape *ring) {
    double level = sin(ring->positions->lat * DEGREE_RADIANS), sum = 0;
    for (size_t i = 1; i < ring->position_count; i++) {
        struct position from = ring->positions[i - 1], to = ring->positions[i];
        double half_climb = (to.lat - from.lat) / 2 * DEGREE_RADIANS;
        double mean_sine = sin((from.lat + to.lat) / 2 * DEGREE_RADIANS) *
                           (half_climb != 0 ? sin(half_climb) / half_climb : 1);
        sum += (mean_sine - level) * (to.lon - from.lon);
    }
    return fabs(sum) * DEGREE_RADIANS;
}

double shape_area_m2(const struct shape *shape) {
    double area_m2 = 0;
    for (size_t i = 0; i < shape->part_count; i++)
        area_m2 += shape->type != SHAPE_POLYGON
                       ? shape_area_m2(&shape->parts[i])
                       : (i == 0 ? 1 : -1) * ring_steradians(&shape->parts[i]) * EARTH_RADIUS_M *
                             EARTH_RADIUS_M;
    return area_m2;
}

/* By Gauss's two-point rule, over at most a degree of latitude at a time. */
static double edge_degrees(struct position from, struct position to) {
    int pieces = 1 + (int)fabs(to.lat - from.lat);
    double east = (to.lon - from.lon) / pieces, north = (to.lat - from.lat) / pieces, sum = 0;
    for (int piece = 0; piece < pieces; piece++)
        for (int side = -1; side <= 1; side += 2) {
            double lat = from.lat + north * (piece + 0.5 + side / sqrt(12));
            sum += hypot(east * cos(lat * DEGREE_RADIANS), north);
        }
    return sum / 2;
}

double shape_length_m(const struct shape *shape) {
    double length_m = 0;
    for (size_t i = 0; i < shape->part_count; i++)
        length_m += shape_length_m(&shape->parts[i]);
    for (size_t i = 1; i < shape->position_count; i++)
        length_m += edge_degrees(shape->positions[i - 1], shape->positions[i]) * DEGREE_RADIANS *
                    EARTH_RADIUS_M;
    return length_m;
}
