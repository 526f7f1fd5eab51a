#include "sim/scene.h"

#include "core/time.h"
#include "sim/area.h"
#include "sim/routes.h"

#define BEND_MAX_RADIANS 0.1 /* Strays from the great circle by up to 2.5% of the way. */

enum {
    ROUTE_ATTEMPTS = 8,
    HALVINGS_MAX = 32, /* Enough to bring any two points together. */
    SLOWEST_MPS = 215,
    FASTEST_MPS = 255,
    LOWEST_CRUISE_M = 9000,
    FLIGHT_LEVEL_M = 300,
    FLIGHT_LEVELS = 12,
    OVERHEAD_MS = MINUTE_MS, /* Makes hops slower than cruises, and no flight a blink. */
};

struct scene {
    struct box area, inset;
    struct routes *routes; /* Or NULL. */
};

struct scene *scene_new(struct box area) {
    struct scene *scene = g_new(struct scene, 1);
    scene->area = area;
    scene->inset = area_inset(area);
    scene->routes = routes_new(scene->inset);
    return scene;
}

void scene_free(struct scene *scene) {
    if (scene)
        routes_free(scene->routes);
    g_free(scene);
}

static struct spline bent_spline(struct point start, struct point end, GRand *random) {
    struct spline spline = spline_great_circle(start, end);
    double start_radians = g_rand_double_range(random, -BEND_MAX_RADIANS, BEND_MAX_RADIANS);
    double end_radians = g_rand_double_range(random, -BEND_MAX_RADIANS, BEND_MAX_RADIANS);
    spline_bend(&spline, start_radians, end_radians);
    return spline;
}

static struct spline draw_spline(const struct scene *scene, GRand *random) {
    struct point start, end;
    for (int attempt = 0; scene->routes && attempt < ROUTE_ATTEMPTS; attempt++) {
        routes_draw(scene->routes, random, &start, &end);
        struct spline spline = bent_spline(start, end, random);
        if (area_contains_spline(scene->inset, &spline))
            return spline;
    }
    start = area_random_point(scene->inset, random);
    end = area_random_point(scene->inset, random);
    /* Great circles bulge towards the pole, so a thin box holds only short ones. */
    for (int halvings = 0;; halvings++) {
        struct spline spline = bent_spline(start, end, random);
        if (halvings == HALVINGS_MAX || area_contains_spline(scene->inset, &spline))
            return spline;
        end = area_midpoint(scene->inset, start, end);
    }
}

struct flight scene_draw(const struct scene *scene, GRand *random) {
    struct flight flight = {.spline = draw_spline(scene, random), .area = scene->area};
    double cruise_mps = g_rand_double_range(random, SLOWEST_MPS, FASTEST_MPS);
    int level = g_rand_int_range(random, 0, FLIGHT_LEVELS);
    flight.length_m = (float)spline_length_m(&flight.spline);
    flight.duration_ms = OVERHEAD_MS + llround(flight.length_m / cruise_mps * SECOND_MS);
    flight.cruise_altitude_m = (float)(LOWEST_CRUISE_M + level * FLIGHT_LEVEL_M);
    return flight;
}
