#include "sim/routes.h"

#include "geo/geodesy.h"
#include "sim/airports.h"
#include "sim/area.h"

enum {
    FEWEST_AIRPORTS = 12,
    SHORTEST_KM = 250,
    TYPICAL_KM = 1200,
    LONG_HAUL_KM = 4500,
    LONGEST_KM = 14000,
    LONG_HAUL_FEED = 4,  /* Hubs also carry the long journeys of the airports around them. */
    LONG_HAUL_SIZE = 40, /* The product of two airports' sizes that supports a long route. */
};

struct stop {
    struct point point;
    struct vector place;
    int size;
};

struct routes {
    struct stop *stops;
    size_t stop_count;
    /* The running sum of the traffic from stop `i / stop_count` to stop `i % stop_count`. */
    double *traffic_sums;
};

/* A gravity model. Long routes join only big airports, which gathers them into corridors. */
static double attraction(const struct stop *from, const struct stop *to) {
    double distance_km = vector_angle_radians(from->place, to->place) * EARTH_RADIUS_M / 1000;
    double remoteness = distance_km / TYPICAL_KM;
    double pull = to->size / (1 + remoteness * remoteness);
    if (distance_km <= LONG_HAUL_KM)
        return distance_km < SHORTEST_KM ? 0 : pull;
    if (from->size * to->size < LONG_HAUL_SIZE || distance_km > LONGEST_KM)
        return 0;
    return pull * LONG_HAUL_FEED * (1 - distance_km / LONGEST_KM);
}

/* An airport's departures follow its own size, however many neighbours it has. Otherwise Europe
 * would have nearly all the traffic. Returns the total. */
static double sum_traffic(struct routes *routes) {
    size_t count = routes->stop_count;
    double sum = 0;
    for (size_t from = 0; from < count; from++) {
        double *row = routes->traffic_sums + from * count, row_sum = 0;
        for (size_t to = 0; to < count; to++)
            row_sum += row[to] = attraction(&routes->stops[from], &routes->stops[to]);
        double scale = row_sum > 0 ? routes->stops[from].size / row_sum : 0;
        for (size_t to = 0; to < count; to++)
            row[to] = sum += row[to] * scale;
    }
    return sum;
}

struct routes *routes_new(struct box area) {
    struct routes *routes = g_new0(struct routes, 1);
    routes->stops = g_new(struct stop, airport_count);
    for (const struct airport *airport = airports; airport < airports + airport_count; airport++) {
        struct point point = point_from_degrees(airport->lon, airport->lat);
        if (area_contains(area, point))
            routes->stops[routes->stop_count++] =
                (struct stop){point, vector_from_point(point), airport->size};
    }
    routes->traffic_sums = g_new(double, (routes->stop_count * routes->stop_count));
    if (routes->stop_count >= FEWEST_AIRPORTS && sum_traffic(routes) > 0)
        return routes;
    routes_free(routes);
    return NULL;
}

void routes_free(struct routes *routes) {
    if (!routes)
        return;
    g_free(routes->stops);
    g_free(routes->traffic_sums);
    g_free(routes);
}

void routes_draw(const struct routes *routes, GRand *random, struct point *start,
                 struct point *end) {
    size_t route = 0, candidates = routes->stop_count * routes->stop_count;
    double drawn = g_rand_double(random) * routes->traffic_sums[candidates - 1];
    /* The first sum above the one drawn. */
    for (; candidates > 1; candidates -= candidates / 2)
        route += (routes->traffic_sums[route + candidates / 2 - 1] <= drawn) * (candidates / 2);
    bool is_return = g_rand_boolean(random);
    *(is_return ? end : start) = routes->stops[route / routes->stop_count].point;
    *(is_return ? start : end) = routes->stops[route % routes->stop_count].point;
}
