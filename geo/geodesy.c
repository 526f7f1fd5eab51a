#include "geo/geodesy.h"

struct vector vector_from_point(struct point point) {
    double lon = point.lon_e7 * E7_RADIANS, lat = point.lat_e7 * E7_RADIANS;
    /* At a pole this is tiny but not zero, which keeps the longitude. */
    double from_axis = fabs(cos(lat));
    return (struct vector){from_axis * cos(lon), from_axis * sin(lon), sin(lat)};
}

static double distance_from_axis(struct vector place) {
    return sqrt(place.x * place.x + place.y * place.y);
}

static int32_t round_to_e7(double radians) {
    return (int32_t)(radians * (1 / E7_RADIANS) + copysign(0.5, radians));
}

struct point vector_to_point(struct vector place) {
    return (struct point){round_to_e7(atan2(place.y, place.x)),
                          round_to_e7(atan2(place.z, distance_from_axis(place)))};
}

static struct vector east_at(struct vector place) {
    double from_axis = distance_from_axis(place);
    return from_axis > 0 ? vector_scale((struct vector){-place.y, place.x, 0}, 1 / from_axis)
                         : (struct vector){0, 1, 0};
}

struct vector vector_from_ground(struct vector place, struct ground_vector ground) {
    struct vector east = east_at(place), north = vector_cross(place, east);
    return vector_add(vector_scale(east, ground.east), vector_scale(north, ground.north));
}

struct ground_vector vector_to_ground(struct vector place, struct vector vector) {
    struct vector east = east_at(place), north = vector_cross(place, east);
    return (struct ground_vector){vector_dot(vector, east), vector_dot(vector, north)};
}

double ground_heading_degrees(struct ground_vector ground) {
    double degrees = atan2(ground.east, ground.north) * (1 / DEGREE_RADIANS);
    return degrees + 360 * (degrees < 0);
}

double vector_angle_radians(struct vector a, struct vector b) {
    return atan2(vector_length(vector_cross(a, b)), vector_dot(a, b));
}

struct vector great_circle_direction(struct vector from, struct vector to) {
    struct vector towards = vector_cross(vector_cross(from, to), from);
    double length = vector_length(towards);
    /* Anything shorter is rounding error, and points anywhere. */
    return length > 1e-12 ? vector_scale(towards, 1 / length)
                          : vector_from_ground(from, (struct ground_vector){.north = 1});
}

double great_circle_distance_m(struct point a, struct point b) {
    return EARTH_RADIUS_M * vector_angle_radians(vector_from_point(a), vector_from_point(b));
}
