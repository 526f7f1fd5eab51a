#include "core/time.h"
#include "sim/addresses.h"
#include "sim/area.h"
#include "sim/scene.h"
#include "sim/timetable.h"
#include "sim/traffic.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define CHECK(condition, ...)                                                                      \
    do {                                                                                           \
        if (!(condition))                                                                          \
            fail_msg(__VA_ARGS__);                                                                 \
    } while (0)

static struct flight track_of(const char *json) {
    struct flight_request request;
    struct error error;
    CHECK(flight_request_parse(text_of(json), &request, &error), "%s: %s", json, error.message);
    return flight_from_track(&request);
}

static bool is_at(struct point point, double lon, double lat) {
    struct point expected = point_from_degrees(lon, lat);
    return point.lon_e7 == expected.lon_e7 && point.lat_e7 == expected.lat_e7;
}

static void test_track_has_its_end_points_and_velocities(void **state) {
    (void)state;
    struct flight flight =
        track_of("{\"start\":[2.55,49.01],\"end\":{\"lat\":41.8,\"lon\":12.25},"
                 "\"start_vector\":[300,300],\"end_vector\":[-120,0],\"seconds\":5000}");
    struct flight_state first = flight_at(&flight, 0), last = flight_at(&flight, 5000000);
    assert_true(is_at(first.point, 2.55, 49.01) && is_at(last.point, 12.25, 41.8));
    assert_float_equal(first.speed_mps, 300 * M_SQRT2, 1e-3);
    assert_float_equal(first.heading_degrees, 45, 1e-3);
    assert_float_equal(last.speed_mps, 120, 1e-3);
    assert_float_equal(last.heading_degrees, 270, 1e-3);
    assert_true(first.altitude_m == 0 && last.altitude_m == 0);
}

static void test_track_over_the_antimeridian_goes_the_short_way(void **state) {
    (void)state;
    struct flight flight = track_of("{\"start\":[179.9,0],\"end\":[-179.9,0],\"seconds\":100}");
    double flown_m = 0;
    for (int64_t at_ms = SECOND_MS; at_ms <= flight.duration_ms; at_ms += SECOND_MS) {
        struct flight_state now = flight_at(&flight, at_ms);
        flown_m += great_circle_distance_m(flight_at(&flight, at_ms - SECOND_MS).point, now.point);
        assert_true(abs(now.point.lon_e7) >= 1799000000 && now.point.lat_e7 == 0);
        assert_float_equal(now.heading_degrees, 90, 1e-3);
    }
    assert_float_equal(flown_m, 22239, 1);
}

static void test_degenerate_tracks_stay_valid(void **state) {
    (void)state;
    static const char *const points[] = {"[0,0]",    "[180,0]", "[-180,0]",   "[0,90]",
                                         "[45,-90]", "[10,20]", "[-170,-20]", "[1e-7,0]"};
    static const char *const vectors[] = {
        "",
        ",\"start_vector\":[0,0],\"end_vector\":[0,0]",
        ",\"start_vector\":[0,1e3],\"end_vector\":[0,1e3]",
        ",\"start_vector\":[1e9,-1e9],\"end_vector\":[1e-300,0]",
        ",\"start_vector\":[1e9,1e9],\"end_vector\":[1e9,1e9],\"seconds\":604800",
        ",\"seconds\":0.001",
    };
    const size_t count = G_N_ELEMENTS(points);
    for (size_t i = 0; i < count * count * G_N_ELEMENTS(vectors); i++) {
        g_autofree char *json =
            g_strdup_printf("{\"start\":%s,\"end\":%s%s}", points[i % count],
                            points[i / count % count], vectors[i / count / count]);
        struct flight flight = track_of(json);
        for (int step = 0; step <= 60; step++) {
            struct flight_state at = flight_at(&flight, flight.duration_ms * step / 60);
            CHECK(coordinates_are_valid(at.point.lon_e7, at.point.lat_e7) && at.altitude_m >= 0 &&
                      at.altitude_m <= 10000 && at.speed_mps >= 0 && isfinite(at.speed_mps) &&
                      at.heading_degrees >= 0 && at.heading_degrees <= 360,
                  "%s at step %d", json, step);
        }
    }
}

/* Against the positions a second before and after. */
static void check_motion(const struct flight *flight, int64_t at_ms, const char *name) {
    struct flight_state before = flight_at(flight, at_ms - SECOND_MS);
    struct flight_state now = flight_at(flight, at_ms),
                        after = flight_at(flight, at_ms + SECOND_MS);
    struct ground_vector moved = vector_to_ground(
        vector_from_point(now.point),
        vector_subtract(vector_from_point(after.point), vector_from_point(before.point)));
    double heading = now.heading_degrees * DEGREE_RADIANS;
    double miss_mps = hypot(moved.east * EARTH_RADIUS_M / 2 - now.speed_mps * sin(heading),
                            moved.north * EARTH_RADIUS_M / 2 - now.speed_mps * cos(heading));
    CHECK(miss_mps < 0.05, "%s: the velocity is off by %f m/s", name, miss_mps);
    CHECK(fabs(after.altitude_m - before.altitude_m) / 2 < 17, "%s: too steep", name);
}

static void test_world_flights_are_plausible(void **state) {
    (void)state;
    struct scene *scene = scene_new(BOX_WORLD);
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    int short_flights = 0, long_flights = 0, crossings = 0;
    for (int i = 0; i < 2000; i++) {
        struct flight flight = scene_draw(scene, random);
        struct point start = flight_at(&flight, 0).point;
        struct point end = flight_at(&flight, flight.duration_ms).point;
        double distance_m = great_circle_distance_m(start, end);
        struct vector axis = vector_cross(flight.spline.start, flight.spline.end);
        double slowest_mps = INFINITY, fastest_mps = 0, highest_m = 0;
        for (int step = 1; step < 20; step++) {
            int64_t at_ms = flight.duration_ms * step / 20;
            struct flight_state at = flight_at(&flight, at_ms);
            double off_course = M_PI_2 - vector_angle_radians(axis, vector_from_point(at.point));
            assert_true(fabs(off_course) * EARTH_RADIUS_M < 0.03 * distance_m);
            check_motion(&flight, at_ms, "world");
            slowest_mps = MIN(slowest_mps, at.speed_mps);
            fastest_mps = MAX(fastest_mps, at.speed_mps);
            highest_m = MAX(highest_m, at.altitude_m);
        }
        assert_true(slowest_mps > 195 && fastest_mps < 265 && fastest_mps < 1.05 * slowest_mps);
        assert_in_range(highest_m, distance_m > 500e3 ? 9000 : 5000, 12500);
        short_flights += distance_m < 3000e3;
        long_flights += distance_m > 5000e3;
        crossings += llabs((int64_t)start.lon_e7 - end.lon_e7) > LON_MAX_E7;
    }
    assert_in_range(short_flights, 1300, 1800);
    assert_in_range(long_flights, 100, 300);
    assert_in_range(crossings, 5, 100);
    scene_free(scene);
}

static void test_flights_keep_to_their_area_unforced(void **state) {
    (void)state;
    static const struct {
        const char *name, *area;
    } cases[] = {
        {"across 180", "170,-10,-170,10"},
        {"across 180 with airports", "100,-50,-100,60"},
        {"starting at 180", "180,-10,-170,10"},
        {"Europe", "-10,35,30,60"},
        {"a town", "8.5,47.3,8.6,47.4"},
        {"a thin band", "-180,60,180,60.01"},
        {"a thin meridian", "10,-90,10.01,90"},
        {"a polar cap", "-180,85,180,90"},
        {"a polar cap with a gap", "-179,-90,179,-80"},
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct box area;
        assert_true(box_parse(cases[i].area, &area, &(struct error){0}));
        struct scene *scene = scene_new(area);
        for (int drawn = 0; drawn < 300; drawn++) {
            struct flight flight = scene_draw(scene, random);
            CHECK(flight.length_m > 0, "%s: a flight stands still", cases[i].name);
            for (int step = 0; step <= 100; step++) {
                struct point point = vector_to_point(spline_at(&flight.spline, step / 100.0).place);
                CHECK(area_contains(area, point), "%s: (%d, %d)", cases[i].name, point.lon_e7,
                      point.lat_e7);
            }
            check_motion(&flight, flight.duration_ms / 3, cases[i].name);
        }
        scene_free(scene);
    }
}

static void test_faulty_requests_name_their_cause(void **state) {
    (void)state;
    static const struct {
        const char *json, *cause;
    } cases[] = {
        {" ", "is empty"},
        {"[1]", "must be a JSON object"},
        {"{\"count\":", "column 9: invalid JSON"},
        {"{\"count\":1} x", "column 12: more follows"},
        {"{\"count\":1,\"\xff\":1}", "not UTF-8"},
        {"{}", "needs \"count\", or"},
        {"{\"count\":0}", "\"count\" must be a whole number from 1 to 100000"},
        {"{\"count\":1.5}", "\"count\" must"},
        {"{\"count\":100001}", "\"count\" must"},
        {"{\"count\":\"1\"}", "\"count\" must"},
        {"{\"count\":1,\"count\":2}", "\"count\" appears twice"},
        {"{\"count\":1,\"colour\":2}", "key \"colour\"; it must be one of: count, area, seconds"},
        {"{\"count\":1,\"start\":[0,0]}", "unknown key \"start\""},
        {"{\"count\":1,\"seconds\":0}", "\"seconds\" must"},
        {"{\"count\":1,\"seconds\":1e999}", "\"seconds\" must"},
        {"{\"count\":1,\"area\":[0,0,1]}", "\"area\" must"},
        {"{\"count\":1,\"area\":[0,5,1,4]}", "south below north"},
        {"{\"start\":[0,0]}", "\"end\" is missing"},
        {"{\"start\":[0,91],\"end\":[0,0]}", "\"start\" must be [lon, lat]"},
        {"{\"start\":[0,0],\"end\":{\"lon\":1,\"y\":2}}", "\"end\" must"},
        {"{\"start\":[0,0],\"end\":[1,null]}", "\"end\" must"},
        {"{\"start\":[0,0],\"end\":[1,1],\"end_vector\":[2e9,0]}", "\"end_vector\" must"},
        {"{\"start\":[0,0],\"end\":[1,1],\"id\":\"a\"}", "unknown key \"id\""},
    };
    struct error error;
    size_t count;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        CHECK(!flight_request_check(text_of(cases[i].json), &count, &error), "%s", cases[i].json);
        CHECK(strstr(error.message, cases[i].cause), "%s: %s", cases[i].json, error.message);
    }
    assert_true(flight_request_check(text_of("{\n\"count\": 200\n}\r\n"), &count, &error));
    assert_int_equal(count, 200);
}

static void test_timetable_is_a_stable_priority_queue(void **state) {
    (void)state;
    static int64_t due_ms[20000];
    struct timetable *timetable = timetable_new(sizeof *due_ms);
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    struct appointment last = {-1, due_ms}, next;
    size_t added = 0, taken = 0;
    while (taken < G_N_ELEMENTS(due_ms)) {
        for (int i = 0; i < 2 && added < G_N_ELEMENTS(due_ms); i++, added++) {
            int64_t wait_ms = g_rand_int(random);
            due_ms[added] = MAX(last.due_ms, 0) + (wait_ms >> g_rand_int_range(random, 0, 33));
            timetable_add(timetable, (struct appointment){due_ms[added], &due_ms[added]});
        }
        int64_t bound_ms = timetable_next_ms(timetable);
        assert_false(timetable_take(timetable, bound_ms - 1, &next));
        assert_true(timetable_take(timetable, INT64_MAX, &next));
        assert_true(next.due_ms >= bound_ms && next.due_ms == *(int64_t *)next.item);
        assert_true(next.due_ms > last.due_ms ||
                    (next.due_ms == last.due_ms && next.item > last.item));
        last = next;
        taken++;
    }
    assert_true(timetable_next_ms(timetable) == INT64_MAX);
    timetable_free(timetable);
}

static void test_addresses_in_use_or_resting_are_passed_over(void **state) {
    (void)state;
    struct addresses *addresses = addresses_new(1);
    uint32_t held = addresses_take(addresses), rested = addresses_take(addresses);
    addresses_avoid(addresses, "abc123");
    for (int i = 0; i < ADDRESS_COUNT + 1000; i++) {
        if (i == ADDRESS_COUNT - 1000)
            addresses_give_back(addresses, rested);
        uint32_t address = addresses_take(addresses);
        CHECK(address != held && address != rested && address != 0xabc123, "turn %d", i);
        addresses_give_back(addresses, address);
    }
    addresses_free(addresses);
}

static struct traffic *live_traffic(int64_t targets, double speed) {
    struct traffic_options options = {.targets = targets, .interval_ms = 1000, .speed = speed};
    return traffic_new(&options, &(struct error){0});
}

static size_t count_reports(struct traffic *traffic, int64_t now_ms) {
    size_t count = 0;
    for (struct report report; traffic_next_report(traffic, now_ms, &report);)
        count++;
    return count;
}

static void test_live_reports_are_spread_and_landings_replaced(void **state) {
    (void)state;
    struct traffic *traffic = live_traffic(1000, 120);
    struct sky *sky = traffic_sky(traffic);
    for (int64_t now_ms = 99; now_ms < INT64_C(5) * MINUTE_MS; now_ms += 100) {
        assert_in_range(count_reports(traffic, now_ms), 60, 150);
        assert_int_equal(sky_count(sky, FLIGHT_SCENE), 1000);
    }
    assert_true(sky_totals(sky).flights > 3000 && sky_totals(sky).skipped_reports == 0);
    traffic_free(traffic);
}

static void test_a_stall_is_skipped_not_replayed(void **state) {
    (void)state;
    struct traffic *traffic = live_traffic(1000, 120);
    count_reports(traffic, 999);
    assert_in_range(count_reports(traffic, DAY_MS), 2000, 3000);
    assert_in_range(count_reports(traffic, DAY_MS + SECOND_MS), 1000, 1100);
    assert_true(sky_totals(traffic_sky(traffic)).skipped_reports > 0);
    traffic_free(traffic);
}

static void test_requested_flights_are_bounded_and_last_their_seconds(void **state) {
    (void)state;
    struct traffic *traffic = live_traffic(0, 120);
    struct sky *sky = traffic_sky(traffic);
    struct text many = text_of("{\"count\":60000,\"seconds\":0.2}");
    struct error error;
    assert_true(traffic_request(traffic, many, 0, &error));
    assert_false(traffic_request(traffic, many, 0, &error));
    size_t reports = count_reports(traffic, 199);
    assert_int_equal(sky_count(sky, FLIGHT_REQUESTED), 60000);
    assert_int_equal(reports + count_reports(traffic, 250), 5 * 60000);
    assert_true(sky_next_ms(sky) == INT64_MAX);
    assert_true(traffic_request(traffic, many, 250, &error));
    traffic_free(traffic);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_track_has_its_end_points_and_velocities),
        cmocka_unit_test(test_track_over_the_antimeridian_goes_the_short_way),
        cmocka_unit_test(test_degenerate_tracks_stay_valid),
        cmocka_unit_test(test_world_flights_are_plausible),
        cmocka_unit_test(test_flights_keep_to_their_area_unforced),
        cmocka_unit_test(test_faulty_requests_name_their_cause),
        cmocka_unit_test(test_timetable_is_a_stable_priority_queue),
        cmocka_unit_test(test_addresses_in_use_or_resting_are_passed_over),
        cmocka_unit_test(test_live_reports_are_spread_and_landings_replaced),
        cmocka_unit_test(test_a_stall_is_skipped_not_replayed),
        cmocka_unit_test(test_requested_flights_are_bounded_and_last_their_seconds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
