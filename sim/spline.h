/* One cubic Hermite spline in 3-D, projected from the centre onto the globe. Progress along it runs
 * from 0 to 1, and its velocities are in radii of the globe per whole spline. */
#pragma once

#include "geo/geodesy.h"

struct spline {
    struct vector start, end; /* Unit vectors. */
    /* Each touches the globe at its end, so the projection leaves it as it is. */
    struct vector start_tangent, end_tangent;
};

struct spline_state {
    struct vector place; /* A unit vector. */
    struct vector velocity;
};

/* Follows the great circle, as fast in the middle as at the ends. Between them the speed varies by
 * under 4% up to 14,000 km. */
struct spline spline_great_circle(struct point start, struct point end);

/* Turns each tangent to the left along the ground, by a small angle. */
void spline_bend(struct spline *spline, double start_radians, double end_radians);

/* Always finite, and exactly on the end points at 0 and 1. */
struct spline_state spline_at(const struct spline *spline, double progress);

/* Roughly how far it runs along the ground. */
double spline_length_m(const struct spline *spline);
