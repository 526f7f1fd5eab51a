#include "geo/geodesy.h"

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static struct vector place_at(const double degrees[2]) {
    return vector_from_point(point_from_degrees(degrees[0], degrees[1]));
}

static void test_distances(void **state) {
    (void)state;
    static const struct {
        const char *name;
        double from[2], to[2], distance_m, tolerance_m;
    } cases[] = {
        {"across the antimeridian", {179.9, 0}, {-179.9, 0}, 22239, 1},
        {"across the pole", {0, 89.9}, {180, 89.9}, 22239, 1},
        {"the same place", {12, 34}, {12, 34}, 0, 0},
        {"both names of the antimeridian", {180, 10}, {-180, 10}, 0, 1e-6},
        {"one unit", {0, 45}, {0, 45.0000001}, 0.0111195, 1e-6},
        {"equator to pole", {77, 0}, {0, -90}, 10007557, 1},
        {"antipodes", {10, 20}, {-170, -20}, 20015114, 1},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        double distance_m =
            great_circle_distance_m(point_from_degrees(cases[i].from[0], cases[i].from[1]),
                                    point_from_degrees(cases[i].to[0], cases[i].to[1]));
        if (!(fabs(distance_m - cases[i].distance_m) <= cases[i].tolerance_m))
            fail_msg("%s: %.7f m", cases[i].name, distance_m);
    }
}

static void test_headings(void **state) {
    (void)state;
    static const struct {
        const char *name;
        double from[2], to[2], heading_degrees;
    } cases[] = {
        {"east over the antimeridian", {179.9, 0}, {-179.9, 0}, 90},
        {"west over the antimeridian", {-179.9, 0}, {179.9, 0}, 270},
        {"south", {30, 10}, {30, -10}, 180},
        {"north over the pole", {0, 80}, {180, 80}, 0},
        {"to the top of a great circle", {0, 0}, {90, 60}, 30},
        {"from the pole down its own meridian", {40, 90}, {40, 0}, 180},
        {"to the same place", {5, 5}, {5, 5}, 0},
        {"to the antipode", {10, 20}, {-170, -20}, 0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct vector from = place_at(cases[i].from);
        struct vector direction = great_circle_direction(from, place_at(cases[i].to));
        double degrees = ground_heading_degrees(vector_to_ground(from, direction));
        if (!(fabs(remainder(degrees - cases[i].heading_degrees, 360)) < 1e-6 && degrees >= 0))
            fail_msg("%s: %f degrees", cases[i].name, degrees);
    }
}

static void check_round_trips(struct point point) {
    struct vector place = vector_from_point(point);
    struct point back = vector_to_point(place);
    assert_int_equal(back.lon_e7, point.lon_e7);
    assert_int_equal(back.lat_e7, point.lat_e7);

    struct vector along = vector_from_ground(place, (struct ground_vector){3, -4});
    struct ground_vector ground = vector_to_ground(place, along);
    assert_true(fabs(vector_dot(along, place)) < 1e-12);
    assert_true(hypot(ground.east - 3, ground.north + 4) < 1e-12);
}

static void test_points_and_ground_vectors_come_back(void **state) {
    (void)state;
    for (int lon = -180; lon <= 180; lon += 45)
        for (int lat = -90; lat <= 90; lat += 45)
            check_round_trips(point_from_degrees(lon, lat));
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 100000; i++) {
        double lon = g_rand_double_range(random, -180, 180);
        check_round_trips(point_from_degrees(lon, g_rand_double_range(random, -90, 90)));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_distances),
        cmocka_unit_test(test_headings),
        cmocka_unit_test(test_points_and_ground_vectors_come_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
