#include "geo/proximity.h"

#include "geo/edge.h"

/* Two names of one place, as at a pole, come out a few nanometres apart. */
#define SAME_PLACE_M 1e-7

struct circle circle_make(struct position centre, double radius_m) {
    double sine = sin(radius_m / EARTH_RADIUS_M / 2);
    return (struct circle){centre, quarter_sine(90 - fabs(centre.lat)),
                           radius_m >= HALF_GLOBE_M ? INFINITY : sine * sine};
}

struct vector vector_of_position(struct position position) {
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
    struct vector place = vector_of_position((struct position){gap, from.lat});
    double best = atan2(place.z, place.x) / DEGREE_RADIANS;
    if (best < envelope.south || best > envelope.north)
        best = fabs(remainder(best - envelope.south, 360)) <
                       fabs(remainder(best - envelope.north, 360))
                   ? envelope.south
                   : envelope.north;
    return between_m(place, vector_of_position((struct position){0, best}));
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

/* Whether an envelope meets such a reach, on either side of 180. */
static bool envelope_is_in_reach(struct envelope reach, struct envelope envelope) {
    if (envelope.south > reach.north || envelope.north < reach.south)
        return false;
    return (envelope.west <= reach.east && envelope.east >= reach.west) ||
           envelope.west + 360 <= reach.east || envelope.east - 360 >= reach.west;
}

static double to_arc_m(struct vector place, const struct vector ends[2]) {
    struct vector pole;
    if (arc_faces(ends, place, &pole))
        return fabs(HALF_GLOBE_M / 2 - between_m(place, pole));
    return fmin(between_m(place, ends[0]), between_m(place, ends[1]));
}

/* Each step of a search is true once it has found a distance that is small enough. */
struct search {
    double enough_m;
    double bound_m; /* The least found so far; or, until one is, the most that matters. */
};

static bool note(struct search *search, double distance_m) {
    if (distance_m > search->bound_m)
        return false;
    search->bound_m = distance_m;
    return distance_m <= search->enough_m;
}

static bool search_edges(struct search *search, struct edge a, struct edge b) {
    double a_radius_m = edge_radius_m(a);
    double b_radius_m = edge_radius_m(b);
    double apart_m =
        between_m(vector_of_position(edge_middle(a)), vector_of_position(edge_middle(b))) -
        SAME_PLACE_M;
    if (note(search, MAX(apart_m, 0)))
        return true;
    if (apart_m - a_radius_m - b_radius_m >= search->bound_m)
        return false;
    bool a_is_arc = edge_is_like_arc(a, a_radius_m), b_is_arc = edge_is_like_arc(b, b_radius_m);
    if (a_is_arc && b_is_arc) {
        const struct vector a_ends[] = {vector_of_position(a.from), vector_of_position(a.to)};
        const struct vector b_ends[] = {vector_of_position(b.from), vector_of_position(b.to)};
        for (int i = 0; i < 2; i++)
            if (note(search, to_arc_m(a_ends[i], b_ends)) ||
                note(search, to_arc_m(b_ends[i], a_ends)))
                return true;
        return false;
    }
    struct edge longer = a_radius_m > b_radius_m ? a : b, other = a_radius_m > b_radius_m ? b : a;
    struct position middle = edge_middle(longer);
    return search_edges(search, (struct edge){longer.from, middle}, other) ||
           search_edges(search, (struct edge){middle, longer.to}, other);
}

/* Halving a long edge until it is about the size of the reach takes no trigonometry. */
static bool search_within_reach(struct search *search, struct edge edge, struct envelope reach,
                                struct edge other) {
    struct envelope bounds = envelope_between(other.from, other.to);
    if (!envelope_is_in_reach(reach, bounds))
        return false;
    if (bounds.east - bounds.west <= reach.east - reach.west &&
        bounds.north - bounds.south <= reach.north - reach.south)
        return search_edges(search, edge, other);
    struct position middle = edge_middle(other);
    return search_within_reach(search, edge, reach, (struct edge){other.from, middle}) ||
           search_within_reach(search, edge, reach, (struct edge){middle, other.to});
}

static size_t edge_count(const struct shape *shape) {
    return shape->position_count - (shape->type == SHAPE_LINE);
}

static struct edge edge_at(const struct shape *shape, size_t index) {
    return (struct edge){shape->positions[index],
                         shape->positions[index + (shape->type == SHAPE_LINE)]};
}

static bool search_shape(struct search *search, struct edge edge, struct envelope reach,
                         const struct shape *shape) {
    if (!envelope_is_in_reach(reach, shape->envelope))
        return false;
    for (size_t i = 0; i < shape->part_count; i++)
        if (search_shape(search, edge, reach, &shape->parts[i]))
            return true;
    for (size_t i = 0; i < edge_count(shape); i++)
        if (search_within_reach(search, edge, reach, edge_at(shape, i)))
            return true;
    return false;
}

static bool search_outlines(struct search *search, const struct shape *a, const struct shape *b) {
    for (size_t i = 0; i < a->part_count; i++)
        if (search_outlines(search, &a->parts[i], b))
            return true;
    for (size_t i = 0; i < edge_count(a); i++) {
        struct edge edge = edge_at(a, i);
        struct envelope bounds = envelope_between(edge.from, edge.to);
        if (search_shape(search, edge, envelope_reach(bounds, search->bound_m), b))
            return true;
    }
    return false;
}

/* Far beyond the globe, as in projected data, edges would be halved without end. */
bool shape_is_on_globe(const struct shape *shape) {
    struct envelope envelope = shape->envelope;
    return envelope.west >= -360 && envelope.east <= 360 && envelope.south >= -91 &&
           envelope.north <= 91;
}

bool outlines_are_near(const struct shape *a, const struct shape *b, double distance_m) {
    return shape_is_on_globe(a) && shape_is_on_globe(b) &&
           search_outlines(&(struct search){distance_m, distance_m}, a, b);
}

/* The vertex that looks nearest on a flat map about a place. */
struct guess {
    struct position from, vertex;
    double squeeze, squared_degrees;
};

static void improve_guess(struct guess *guess, const struct shape *shape) {
    for (size_t i = 0; i < shape->part_count; i++)
        improve_guess(guess, &shape->parts[i]);
    for (size_t i = 0; i < shape->position_count; i++) {
        double apart = fabs(shape->positions[i].lon - guess->from.lon);
        double east = MIN(apart, 360 - apart) * guess->squeeze;
        double north = shape->positions[i].lat - guess->from.lat;
        if (east * east + north * north < guess->squared_degrees) {
            guess->squared_degrees = east * east + north * north;
            guess->vertex = shape->positions[i];
        }
    }
}

static struct position guess_nearest(const struct shape *shape, struct position from) {
    struct guess guess = {from, from, quarter_sine(90 - fabs(from.lat)), INFINITY};
    improve_guess(&guess, shape);
    return guess.vertex;
}

double outlines_distance_m(const struct shape *a, const struct shape *b) {
    if (shape_is_empty(a) || shape_is_empty(b) || !shape_is_on_globe(a) || !shape_is_on_globe(b))
        return INFINITY;
    /* A good first bound spares most edges all trigonometry. */
    struct position on_b = guess_nearest(b, envelope_middle(a->envelope));
    struct search search = {
        0, between_m(vector_of_position(guess_nearest(a, on_b)), vector_of_position(on_b))};
    if (a->type != SHAPE_POINT || b->type != SHAPE_POINT)
        search_outlines(&search, a, b);
    return search.bound_m;
}
