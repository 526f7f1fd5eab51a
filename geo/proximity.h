/* How far things lie from one another on the globe, in metres. Nothing here allocates. */
#pragma once

#include "geo/geodesy.h"
#include "geo/shape.h"

#define DEGREE_M (EARTH_RADIUS_M * DEGREE_RADIANS)
#define HALF_GLOBE_M (180 * DEGREE_M)

/* How far outlines_are_near() may be off, since it follows edges by short great-circle arcs. */
#define OUTLINE_TOLERANCE_M 0.1

/* The unit vector towards a position. */
struct vector vector_of_position(struct position position);

/* Everything within a distance of a centre, the rim included. */
struct circle {
    struct position centre;
    double centre_cosine, haversine;
};

struct circle circle_make(struct position centre, double radius_m);

/* For 0 to 90 degrees, to 13 digits. Several times as fast as sin(). */
static inline double quarter_sine(double degrees) {
    double x = degrees * DEGREE_RADIANS, x2 = x * x, x4 = x2 * x2;
    double low = (1 - x2 * (1. / 6)) + x4 * (1. / 120 - x2 * (1. / 5040));
    double high = (1. / 362880 - x2 * (1. / 39916800)) +
                  x4 * (1. / 6227020800 - x2 * (1. / 1307674368000) + x4 * (1. / 355687428096000));
    return x * (low + x4 * x4 * high);
}

/* The square of the sine of half the angle from the centre. */
static inline double circle_haversine(const struct circle *circle, struct position position) {
    double apart = fabs(position.lon - circle->centre.lon), other_way = 360 - apart;
    double across = quarter_sine(MIN(apart, other_way) / 2);
    double along = quarter_sine(fabs(position.lat - circle->centre.lat) / 2);
    double cosines = circle->centre_cosine * quarter_sine(90 - fabs(position.lat));
    return along * along + cosines * across * across;
}

static inline bool circle_contains(const struct circle *circle, struct position position) {
    return circle_haversine(circle, position) <= circle->haversine;
}

/* To the nearest and to the farthest place in an envelope. */
double envelope_nearest_m(struct envelope envelope, struct position from);
double envelope_farthest_m(struct envelope envelope, struct position from);
/* No place in the envelope is farther than this from its middle. */
double envelope_radius_m(struct envelope envelope);

/* Holds all that is within a distance of an envelope. It may stick out past 180 or a pole. */
struct envelope envelope_reach(struct envelope envelope, double distance_m);

/* Whether its coordinates can be degrees. Nothing is near a shape whose cannot. */
bool shape_is_on_globe(const struct shape *shape);

/* Whether some point or edge of one shape is within a distance of one of the other. Edges are
 * straight in longitude and latitude. It is for shapes that do not intersect, or for a point and
 * a shape whose inside it is not in. */
bool outlines_are_near(const struct shape *a, const struct shape *b, double distance_m);
/* The least such distance, or INFINITY if there is none. */
double outlines_distance_m(const struct shape *a, const struct shape *b);
