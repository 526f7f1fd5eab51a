#include "geo/proximity.h"

#define DEGREE_M (EARTH_RADIUS_M * DEGREE_RADIANS)
/* Two names of one place, as at a pole, come out a few nanometres apart. */
#define SAME_PLACE_M 1e-7
#define HALF_GLOBE_M (180 * DEGREE_M)

struct circle circle_make(struct position centre, double radius_m) {
    double sine = sin(radius_m / EARTH_RADIUS_M / 2);
    return (struct circle){centre, quarter_sine(90 - fabs(centre.lat)),
                           radius_m >= HALF_GLOBE_M ? INFINITY : sine * sine};
}

static struct vector vector_of(struct position position) {
    double lon = position.lon * DEGREE_RADIANS, lat = position.lat * DEGREE_RADIANS;
    return (struct vector){cos(lat) * cos(lon), cos(lat) * sin(lon), sin(lat)};
}

static double between_m(struct vector a, struct vector b) {
    return EARTH_RADIUS_M * vector_angle_radians(a, b);
}

double envelope_nearest_m(struct envelope envelope, struct position from) {
    double half_width = (envelope.east - envelope.west) / 2;
    double gap = fabs(remainder(from.lon - envelope.west - half_width, 360)) - half_width;
    if (gap <= 0)
        return DEGREE_M * fabs(from.lat - CLAMP(from.lat, envelope.south, envelope.north));
    /* Seen from the nearest meridian, as if that were Greenwich's. */
    struct vector place = vector_of((struct position){gap, from.lat});
    double best = atan2(place.z, place.x) / DEGREE_RADIANS;
    if (best < envelope.south || best > envelope.north)
        best = fabs(remainder(best - envelope.south, 360)) <
                       fabs(remainder(best - envelope.north, 360))
                   ? envelope.south
                   : envelope.north;
    return between_m(place, vector_of((struct position){0, best}));
}

double envelope_farthest_m(struct envelope envelope, struct position from) {
    return HALF_GLOBE_M -
           envelope_nearest_m(envelope, (struct position){from.lon + 180, -from.lat});
}

double envelope_radius_m(struct envelope envelope) {
    double widest = cos(CLAMP(0, envelope.south, envelope.north) * DEGREE_RADIANS);
    double width = (envelope.east - envelope.west) * widest;
    double height = envelope.north - envelope.south;
    return DEGREE_M * sqrt(width * width + height * height) / 2;
}

struct envelope envelope_reach(struct envelope envelope, double distance_m) {
    double up = (distance_m + OUTLINE_TOLERANCE_M) / DEGREE_M;
    double highest = MAX(fabs(envelope.south), fabs(envelope.north));
    struct envelope reach = {-180, envelope.south - up, 180, envelope.north + up};
    if (highest + up >= 90)
        return reach;
    double sine = sin(up * DEGREE_RADIANS) / cos(highest * DEGREE_RADIANS);
    double across = asin(MIN(sine, 1)) / DEGREE_RADIANS;
    if (envelope.east - envelope.west + 2 * across < 360) {
        reach.west = envelope.west - across;
        reach.east = envelope.east + across;
    }
    return reach;
}

static bool is_in_reach(struct envelope reach, struct envelope envelope) {
    if (envelope.south > reach.north || envelope.north < reach.south)
        return false;
    return (envelope.west <= reach.east && envelope.east >= reach.west) ||
           envelope.west + 360 <= reach.east || envelope.east - 360 >= reach.west;
}

/* A point is an edge of no length. */
struct edge {
    struct position from, to;
};

static struct position edge_middle(struct edge edge) {
    return (struct position){(edge.from.lon + edge.to.lon) / 2, (edge.from.lat + edge.to.lat) / 2};
}

/* Whether the arc between its ends can stand in for it. */
static bool is_like_arc(struct edge edge, double radius_m) {
    double turn = fabs(edge.to.lon - edge.from.lon) * DEGREE_RADIANS;
    return radius_m < EARTH_RADIUS_M / 10 && turn * radius_m <= OUTLINE_TOLERANCE_M;
}

static double to_arc_m(struct vector place, const struct vector ends[2]) {
    /* Through the chord, which keeps the precision of a short arc. */
    struct vector pole = vector_cross(ends[0], vector_subtract(ends[1], ends[0]));
    if (vector_dot(vector_cross(ends[0], place), pole) > 0 &&
        vector_dot(vector_cross(place, ends[1]), pole) > 0)
        return fabs(HALF_GLOBE_M / 2 - between_m(place, pole));
    return fmin(between_m(place, ends[0]), between_m(place, ends[1]));
}

static bool edges_are_near(struct edge a, struct edge b, double distance_m) {
    double a_radius_m = envelope_radius_m(envelope_between(a.from, a.to));
    double b_radius_m = envelope_radius_m(envelope_between(b.from, b.to));
    double apart_m = between_m(vector_of(edge_middle(a)), vector_of(edge_middle(b))) - SAME_PLACE_M;
    if (apart_m <= distance_m || apart_m - a_radius_m - b_radius_m > distance_m)
        return apart_m <= distance_m;
    bool a_is_arc = is_like_arc(a, a_radius_m), b_is_arc = is_like_arc(b, b_radius_m);
    if (a_is_arc && b_is_arc) {
        const struct vector a_ends[] = {vector_of(a.from), vector_of(a.to)};
        const struct vector b_ends[] = {vector_of(b.from), vector_of(b.to)};
        for (int i = 0; i < 2; i++)
            if (to_arc_m(a_ends[i], b_ends) <= distance_m ||
                to_arc_m(b_ends[i], a_ends) <= distance_m)
                return true;
        return false;
    }
    struct edge longer = a_radius_m > b_radius_m ? a : b, other = a_radius_m > b_radius_m ? b : a;
    struct position middle = edge_middle(longer);
    return edges_are_near((struct edge){longer.from, middle}, other, distance_m) ||
           edges_are_near((struct edge){middle, longer.to}, other, distance_m);
}

/* Halving a long edge until it is about the size of the reach takes no trigonometry. */
static bool edge_is_near_edge(struct edge edge, struct envelope reach, struct edge other,
                              double distance_m) {
    struct envelope bounds = envelope_between(other.from, other.to);
    if (!is_in_reach(reach, bounds))
        return false;
    if (bounds.east - bounds.west <= reach.east - reach.west &&
        bounds.north - bounds.south <= reach.north - reach.south)
        return edges_are_near(edge, other, distance_m);
    struct position middle = edge_middle(other);
    return edge_is_near_edge(edge, reach, (struct edge){other.from, middle}, distance_m) ||
           edge_is_near_edge(edge, reach, (struct edge){middle, other.to}, distance_m);
}

static size_t edge_count(const struct shape *shape) {
    return shape->position_count - (shape->type == SHAPE_LINE);
}

static struct edge edge_at(const struct shape *shape, size_t index) {
    return (struct edge){shape->positions[index],
                         shape->positions[index + (shape->type == SHAPE_LINE)]};
}

static bool edge_is_near(struct edge edge, struct envelope reach, const struct shape *shape,
                         double distance_m) {
    if (!is_in_reach(reach, shape->envelope))
        return false;
    for (size_t i = 0; i < shape->part_count; i++)
        if (edge_is_near(edge, reach, &shape->parts[i], distance_m))
            return true;
    for (size_t i = 0; i < edge_count(shape); i++)
        if (edge_is_near_edge(edge, reach, edge_at(shape, i), distance_m))
            return true;
    return false;
}

/* Far beyond the globe, as in projected data, edges would be halved without end. */
static bool is_on_globe(struct envelope envelope) {
    return envelope.west >= -360 && envelope.east <= 360 && envelope.south >= -91 &&
           envelope.north <= 91;
}

bool outlines_are_near(const struct shape *a, const struct shape *b, double distance_m) {
    if (!is_on_globe(a->envelope) || !is_on_globe(b->envelope))
        return false;
    for (size_t i = 0; i < a->part_count; i++)
        if (outlines_are_near(&a->parts[i], b, distance_m))
            return true;
    for (size_t i = 0; i < edge_count(a); i++) {
        struct edge edge = edge_at(a, i);
        struct envelope reach = envelope_reach(envelope_between(edge.from, edge.to), distance_m);
        if (edge_is_near(edge, reach, b, distance_m))
            return true;
    }
    return false;
}
