/* Directions and distances on the globe, which is taken as a sphere. Positions are worked on as
 * 3-D vectors, so the antimeridian and the poles are places like any other. */
#pragma once

#include "core/point.h"

#include <math.h>

#define EARTH_RADIUS_M 6371008.8 /* The mean radius of WGS84. */
#define DEGREE_RADIANS (M_PI / 180)
#define E7_RADIANS (DEGREE_RADIANS / DEGREE_E7)
#define E7_M (EARTH_RADIUS_M * DEGREE_RADIANS / DEGREE_E7) /* Along a great circle. */

/* From the centre of the globe, in its radii: x towards (0,0), y towards (90,0), z north. */
struct vector {
    double x, y, z;
};

/* The part of a vector that runs along the ground at some place. */
struct ground_vector {
    double east, north;
};

static inline struct vector vector_add(struct vector a, struct vector b) {
    return (struct vector){a.x + b.x, a.y + b.y, a.z + b.z};
}

static inline struct vector vector_subtract(struct vector a, struct vector b) {
    return (struct vector){a.x - b.x, a.y - b.y, a.z - b.z};
}

static inline struct vector vector_scale(struct vector a, double factor) {
    return (struct vector){a.x * factor, a.y * factor, a.z * factor};
}

static inline double vector_dot(struct vector a, struct vector b) {
    return a.x * b.x + a.y * b.y + a.z * b.z;
}

static inline struct vector vector_cross(struct vector a, struct vector b) {
    return (struct vector){a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

static inline double vector_length(struct vector a) {
    return sqrt(vector_dot(a, a));
}

/* The degrees must be in range. */
static inline struct point point_from_degrees(double lon, double lat) {
    return (struct point){(int32_t)lround(lon * DEGREE_E7), (int32_t)lround(lat * DEGREE_E7)};
}

/* The unit vector towards a point. */
struct vector vector_from_point(struct point point);
/* The point under a finite vector of any length; (0,0) for the zero vector. It undoes
 * vector_from_point() exactly. */
struct point vector_to_point(struct vector place);

/* Between a vector that touches the globe at the unit vector `place` and its east and north parts.
 * At a pole, these are as on the meridian that `place` was made from. */
struct vector vector_from_ground(struct vector place, struct ground_vector ground);
struct ground_vector vector_to_ground(struct vector place, struct vector vector);

/* Clockwise from north, from 0 to 360. */
double ground_heading_degrees(struct ground_vector ground);

/* The angle between two vectors, from 0 to pi. It keeps its precision at both ends. */
double vector_angle_radians(struct vector a, struct vector b);

/* The unit direction at `from` of the short way to `to`, both being unit vectors. North if they
 * are the same place or antipodes, where every way is as short. */
struct vector great_circle_direction(struct vector from, struct vector to);
double great_circle_distance_m(struct point a, struct point b);
