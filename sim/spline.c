#include "sim/spline.h"

struct spline spline_great_circle(struct point start, struct point end) {
    struct spline spline = {.start = vector_from_point(start), .end = vector_from_point(end)};
    struct vector direction = great_circle_direction(spline.start, spline.end);
    struct vector axis = vector_cross(spline.start, direction);
    /* Of half the angle between the ends. */
    double sine = vector_length(vector_subtract(spline.end, spline.start)) / 2;
    double cosine = vector_length(vector_add(spline.end, spline.start)) / 2;
    /* With tangents of length L, the speed in the middle is
     * (3 sine - L cosine / 2) / (cosine + L sine / 4). This is the L for which that equals L. */
    double length = 12 * sine / (3 * cosine + sqrt(9 * cosine * cosine + 12 * sine * sine));
    spline.start_tangent = vector_scale(direction, length);
    spline.end_tangent = vector_scale(vector_cross(axis, spline.end), length);
    return spline;
}

static struct vector turn_left(struct vector place, struct vector tangent, double radians) {
    return vector_add(vector_scale(tangent, cos(radians)),
                      vector_scale(vector_cross(place, tangent), sin(radians)));
}

void spline_bend(struct spline *spline, double start_radians, double end_radians) {
    spline->start_tangent = turn_left(spline->start, spline->start_tangent, start_radians);
    spline->end_tangent = turn_left(spline->end, spline->end_tangent, end_radians);
}

static struct vector blend(const struct spline *spline, double start, double start_tangent,
                           double end, double end_tangent) {
    return vector_add(
        vector_add(vector_scale(spline->start, start), vector_scale(spline->end, end)),
        vector_add(vector_scale(spline->start_tangent, start_tangent),
                   vector_scale(spline->end_tangent, end_tangent)));
}

struct spline_state spline_at(const struct spline *spline, double progress) {
    double done = progress, left = 1 - progress;
    struct vector point = blend(spline, left * left * (1 + 2 * done), done * left * left,
                                done * done * (1 + 2 * left), -done * done * left);
    struct vector derivative = blend(spline, -6 * done * left, left * (left - 2 * done),
                                     6 * done * left, done * (done - 2 * left));
    double length = vector_length(point);
    /* A spline between antipodes can pass through the centre, where nothing is under it. */
    if (length < 1e-9)
        return (struct spline_state){.place = spline->start};
    struct vector place = vector_scale(point, 1 / length);
    struct vector rise = vector_scale(place, vector_dot(derivative, place));
    return (struct spline_state){place,
                                 vector_scale(vector_subtract(derivative, rise), 1 / length)};
}

/* Gauss-Legendre quadrature of the speed, at two points. */
double spline_length_m(const struct spline *spline) {
    double offset = 0.5 / sqrt(3);
    return EARTH_RADIUS_M / 2 *
           (vector_length(spline_at(spline, 0.5 - offset).velocity) +
            vector_length(spline_at(spline, 0.5 + offset).velocity));
}
