/* The atlas, figures and the join's predicates, beside GEOS and brute force on seeded shapes. */
#include "bolts/common/distance.h"
#include "bolts/join/matcher.h"
#include "geo/atlas.h"
#include "geo/geos.h"
#include "tests/unit/support.h"

/* Vertices lie on a coarse lattice, so that shapes often share vertices and edges. Its steps are
 * exact both as doubles and in units of 1e-7 degree. */
#define STEP_DEGREES 0.125

enum {
    SHAPE_COUNT = 90,
};

struct maker {
    GRand *random;
    GEOSContextHandle_t context;
    struct position corner;
    int steps;
};

static struct maker maker_start(uint32_t seed, struct position corner, int steps) {
    return (struct maker){g_rand_new_with_seed(seed), GEOS_init_r(), corner, steps};
}

static void maker_end(struct maker *maker) {
    g_rand_free(maker->random);
    GEOS_finish_r(maker->context);
}

/* On a lattice that is so many times finer. It may go round past 180. */
static struct position random_position(struct maker *maker, int fineness) {
    int steps = maker->steps * fineness;
    double step = STEP_DEGREES / fineness;
    double lon = maker->corner.lon + (double)random_between(maker->random, 0, steps) * step;
    return (struct position){lon > 180 ? lon - 360 : lon,
                             maker->corner.lat +
                                 (double)random_between(maker->random, 0, steps) * step};
}

/* All on one side of 180. */
static GEOSGeometry *random_line(struct maker *maker, size_t count) {
    struct position positions[4] = {random_position(maker, 1)};
    for (size_t i = 1; i < count;) {
        positions[i] = random_position(maker, 1);
        i += fabs(positions[i].lon - positions[0].lon) < 180 &&
             !position_equal(positions[i], positions[i - 1]);
    }
    return geos_from_shape(maker->context,
                           &(struct shape){count > 1 ? SHAPE_LINE : SHAPE_POINT,
                                           .position_count = count, .positions = positions});
}

static GEOSGeometry *random_hull(struct maker *maker) {
    for (;;) {
        GEOSGeometry *line = random_line(maker, 4), *hull = GEOSConvexHull_r(maker->context, line);
        GEOSGeom_destroy_r(maker->context, line);
        if (GEOSGeomTypeId_r(maker->context, hull) == GEOS_POLYGON)
            return hull;
        GEOSGeom_destroy_r(maker->context, hull);
    }
}

enum kind {
    KIND_POINT,
    KIND_LINE,
    KIND_POINTS,
    KIND_CONVEX,
    KIND_RAGGED, /* Holes and several parts. */
    KIND_COUNT,
};

static struct shape *random_shape(struct maker *maker, enum kind kind) {
    GEOSContextHandle_t context = maker->context;
    GEOSGeometry *geometry =
        kind >= KIND_CONVEX ? random_hull(maker) : random_line(maker, kind == KIND_POINT ? 1 : 3);
    if (kind == KIND_POINTS || kind == KIND_RAGGED) {
        GEOSGeometry *first = geometry, *second = random_hull(maker);
        geometry = kind == KIND_POINTS ? GEOSGeom_extractUniquePoints_r(context, first)
                                       : GEOSSymDifference_r(context, first, second);
        GEOSGeom_destroy_r(context, first);
        GEOSGeom_destroy_r(context, second);
    }
    struct shape *shape = geos_to_shape(context, geometry);
    GEOSGeom_destroy_r(context, geometry);
    return shape;
}

static enum location locate_by_geos(GEOSContextHandle_t context,
                                    const GEOSPreparedGeometry *polygon, struct position position) {
    GEOSGeometry *point = GEOSGeom_createPointFromXY_r(context, position.lon, position.lat);
    enum location location = !GEOSPreparedIntersects_r(context, polygon, point) ? LOCATION_OUTSIDE
                             : GEOSPreparedContains_r(context, polygon, point)  ? LOCATION_INSIDE
                                                                                : LOCATION_BOUNDARY;
    GEOSGeom_destroy_r(context, point);
    return location;
}

struct member {
    struct shape *shape;
    GEOSGeometry *geometry;
    const GEOSPreparedGeometry *prepared;
};

static void member_clear(GEOSContextHandle_t context, struct member *member) {
    GEOSPreparedGeom_destroy_r(context, member->prepared);
    GEOSGeom_destroy_r(context, member->geometry);
    shape_free(member->shape);
    *member = (struct member){0};
}

enum {
    MEMBERS = 12
};

/* Counts the locations in `seen`, with hits that needed no edge at 0, and points that a first look
 * settled at LOCATION_ANY. */
static void check_point(struct maker *maker, struct atlas *atlas, const struct member *members,
                        struct point point, size_t *seen) {
    struct position position = position_of_point(point);
    enum location found[MEMBERS] = {0};
    const atlas_hit *hits;
    uint32_t settled;
    atlas_settle_points(atlas, &point, 1, &settled);
    seen[LOCATION_ANY] += settled < MEMBERS;
    for (size_t i = atlas_find_point(atlas, point, &hits); i-- > 0;) {
        uint32_t number = hit_number(hits[i]);
        assert_true(members[number].shape && !found[number]);
        seen[0] += hit_covers(hits[i]);
        found[number] = hit_covers(hits[i]) ? LOCATION_INSIDE
                                            : figure_locate(atlas_figure(atlas, number), position);
    }
    for (size_t number = 0; number < MEMBERS && members[number].shape; number++) {
        enum location expected = locate_by_geos(maker->context, members[number].prepared, position);
        if (expected != (found[number] ? found[number] : LOCATION_OUTSIDE))
            fail_msg("%.7f %.7f in %zu: %d, not %d", position.lon, position.lat, number,
                     found[number], expected);
        if (settled != ATLAS_UNSETTLED)
            assert_int_equal(expected, number == settled ? LOCATION_INSIDE : LOCATION_OUTSIDE);
        seen[expected]++;
    }
}

static void change_member(struct maker *maker, struct atlas *atlas, struct member *members,
                          bool removes, enum kind kind) {
    if (removes) {
        uint32_t removed = (uint32_t)random_between(maker->random, 0, MEMBERS - 1);
        atlas_remove(atlas, removed);
        member_clear(maker->context, &members[removed]);
    }
    struct shape *shape = random_shape(maker, kind);
    GEOSGeometry *geometry = geos_from_shape(maker->context, shape);
    members[atlas_add(atlas, shape, 0)] =
        (struct member){shape, geometry, GEOSPrepare_r(maker->context, geometry)};
}

static void test_the_atlas_agrees_with_geos_as_it_changes(void **state) {
    (void)state;
    struct maker maker = maker_start(1, (struct position){-1, -1}, 16);
    struct atlas *atlas = atlas_new();
    struct member members[MEMBERS] = {0};
    size_t seen[LOCATION_ANY + 1] = {0};
    for (int round = 0; round < 60; round++) {
        /* Now and then, so many change at once that the atlas starts again. */
        for (int change = 0; change < (round % 20 == 19 ? 70 : 1); change++)
            change_member(&maker, atlas, members, round >= MEMBERS, KIND_CONVEX + round % 2);
        for (int i = 0; i < 600; i++) {
            struct position position = random_position(&maker, i % 2 ? 2 : 625);
            struct point point = point_from_degrees(position.lon, position.lat);
            point.lon_e7 += i % 3 == 0 ? (int32_t)random_between(maker.random, -1, 1) : 0;
            check_point(&maker, atlas, members, point, seen);
        }
    }
    assert_true(seen[0] > 10000 && seen[LOCATION_BOUNDARY] > 1000 && seen[LOCATION_ANY] > 100);
    atlas_free(atlas);
    for (size_t i = 0; i < MEMBERS; i++)
        member_clear(maker.context, &members[i]);
    maker_end(&maker);
}

struct sides {
    struct maker maker;
    struct shape *left[SHAPE_COUNT];
    struct right_side right;
    struct matches matches;
};

/* Each right shape is of the kind, or with KIND_COUNT they take turns. */
static void sides_start(struct sides *sides, struct maker maker, enum kind right_kind) {
    *sides = (struct sides){
        maker, .right = {.features = g_array_new(FALSE, FALSE, sizeof(struct right_feature))}};
    for (int i = 0; i < SHAPE_COUNT; i++) {
        enum kind kind = i % KIND_COUNT;
        struct right_feature feature = {
            random_shape(&sides->maker, right_kind == KIND_COUNT ? kind : right_kind)};
        g_array_append_val(sides->right.features, feature);
        sides->left[i] = random_shape(&sides->maker, kind);
    }
}

static void sides_end(struct sides *sides) {
    for (size_t i = 0; i < SHAPE_COUNT; i++) {
        shape_free(sides->left[i]);
        shape_free(right_feature(&sides->right, i)->shape);
    }
    g_array_unref(sides->right.features);
    matches_destroy(&sides->matches);
    maker_end(&sides->maker);
}

/* Points take turns at the two ways in. */
static void match_all(struct sides *sides, struct match_rule rule) {
    struct matcher *matcher = matcher_new(&sides->right, rule);
    struct point points[SHAPE_COUNT];
    struct error error;
    sides->matches.count = 0;
    for (size_t row = 0; row < SHAPE_COUNT; row++) {
        const struct shape *shape = sides->left[row];
        if (shape->type == SHAPE_POINT && row % 2) {
            points[row] = point_from_degrees(shape->positions->lon, shape->positions->lat);
            matcher_match_points(matcher, points, row, row + 1, &sides->matches);
        } else {
            assert_true(matcher_match_shape(matcher, shape, row, &sides->matches, &error));
        }
    }
    matcher_free(matcher);
}

static void expect_match(const struct matches *matches, size_t at, size_t row, size_t feature) {
    if (at >= matches->count || matches->rows[at] != row || matches->features[at] != feature)
        fail_msg("match %zu should pair %zu with %zu", at, row, feature);
}

typedef char geos_test(GEOSContextHandle_t, const GEOSGeometry *, const GEOSGeometry *);

static bool geos_says(const struct sides *sides, geos_test *test, size_t row, size_t feature) {
    GEOSContextHandle_t context = sides->maker.context;
    GEOSGeometry *a = geos_from_shape(context, sides->left[row]),
                 *b = geos_from_shape(context, right_feature(&sides->right, feature)->shape);
    char answer = test(context, a, b);
    GEOSGeom_destroy_r(context, a);
    GEOSGeom_destroy_r(context, b);
    assert_in_range(answer, 0, 1);
    return answer;
}

static void test_each_relation_agrees_with_geos(void **state) {
    (void)state;
    static geos_test *const tests[] = {GEOSIntersects_r, GEOSWithin_r,  GEOSContains_r,
                                       GEOSTouches_r,    GEOSCrosses_r, GEOSOverlaps_r};
    struct sides sides;
    sides_start(&sides, maker_start(2, (struct position){10, 50}, 12), KIND_COUNT);
    for (int predicate = 0; predicate <= PREDICATE_OVERLAPS; predicate++) {
        size_t count = 0;
        match_all(&sides, (struct match_rule){predicate});
        for (size_t pair = 0; pair < SHAPE_COUNT * SHAPE_COUNT; pair++)
            if (geos_says(&sides, tests[predicate], pair / SHAPE_COUNT, pair % SHAPE_COUNT))
                expect_match(&sides.matches, count++, pair / SHAPE_COUNT, pair % SHAPE_COUNT);
        assert_int_equal(sides.matches.count, count);
        assert_in_range(count, 20, BATCH_ROWS);
    }
    sides_end(&sides);
}

static int64_t distance_mm_of(const struct sides *sides, size_t row, size_t number) {
    const struct right_feature *feature = right_feature(&sides->right, number);
    return geos_says(sides, GEOSIntersects_r, row, number)
               ? 0
               : distance_rounded_mm(fmax(
                     outlines_distance_m(sides->left[row], feature->shape) - feature->radius_m, 0));
}

static void check_distances(struct sides *sides, double distance_m) {
    static int64_t distances_mm[SHAPE_COUNT][SHAPE_COUNT];
    size_t count = 0;
    match_all(sides,
              (struct match_rule){PREDICATE_WITHIN_DISTANCE, distance_m, .wants_distances = true});
    for (size_t row = 0; row < SHAPE_COUNT; row++)
        for (size_t feature = 0; feature < SHAPE_COUNT; feature++)
            if ((distances_mm[row][feature] = distance_mm_of(sides, row, feature)) <=
                distance_rounded_mm(distance_m))
                expect_match(&sides->matches, count++, row, feature);
    assert_int_equal(sides->matches.count, count);
    assert_in_range(count, 20, BATCH_ROWS);
    match_all(sides, (struct match_rule){PREDICATE_NEAREST, FARTHEST_M, .wants_distances = true});
    for (size_t row = 0; row < SHAPE_COUNT; row++) {
        size_t best = 0;
        for (size_t feature = 0; feature < SHAPE_COUNT; feature++)
            best = distances_mm[row][feature] < distances_mm[row][best] ? feature : best;
        expect_match(&sides->matches, row, row, best);
        assert_int_equal(sides->matches.distances_mm[row], distances_mm[row][best]);
    }
}

static void test_searches_by_distance_agree_with_brute_force(void **state) {
    (void)state;
    static const struct {
        struct position corner;
        enum kind kind;
        double radius_m, distance_m;
    } cases[] = {
        {{179, 60}, KIND_COUNT, 0, 8000},
        {{179, -1}, KIND_POINT, 0, 20000},
        {{179, 88}, KIND_POINT, 300, 1000},
    };
    for (uint32_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct sides sides;
        sides_start(&sides, maker_start(i, cases[i].corner, 16), cases[i].kind);
        for (size_t number = 0; number < SHAPE_COUNT; number++)
            g_array_index(sides.right.features, struct right_feature, number).radius_m =
                cases[i].radius_m;
        check_distances(&sides, cases[i].distance_m);
        sides_end(&sides);
    }
}

enum {
    NEAREST_POINTS = 900,
    NEAREST_FEATURES = 10,
};

/* Most come in a few tight swarms, so that the cells there split many times. */
static void scatter(struct maker *maker, struct point *points) {
    struct position swarm = {0};
    for (size_t i = 0; i < NEAREST_POINTS; i++) {
        struct position at = random_position(maker, i % 2 ? 1 : 625);
        if (i % 225 == 0)
            swarm = i % 450 ? (struct position){at.lon - copysign(180, at.lon), -at.lat} : at;
        double spread = pow(0.1, g_rand_double_range(maker->random, 0, 4));
        if (i % 5 > 0)
            at = (struct position){swarm.lon + g_rand_double_range(maker->random, -spread, spread),
                                   swarm.lat + g_rand_double_range(maker->random, -spread, spread)};
        points[i] = point_from_degrees(remainder(at.lon, 360), CLAMP(at.lat, -90, 90));
    }
}

/* Features that a point meets are at -1. */
static void check_nearest(struct sides *sides, struct match_rule rule, const struct point *points,
                          const uint32_t *keys, int64_t (*distances_mm)[NEAREST_FEATURES]) {
    struct matcher *matcher = matcher_new(&sides->right, rule);
    size_t count = sides->matches.count = 0;
    matcher_set_keys(matcher, keys);
    for (size_t row = 0; row < NEAREST_POINTS;)
        row = matcher_match_points(matcher, points, row, NEAREST_POINTS, &sides->matches);
    matcher_free(matcher);
    for (size_t row = 0; row < NEAREST_POINTS; row++) {
        size_t best = NO_FEATURE;
        int64_t best_mm = distance_rounded_mm(rule.distance_m);
        for (size_t feature = NEAREST_FEATURES; feature-- > 0;)
            if (distances_mm[row][feature] <= best_mm &&
                (!keys || keys[row] == right_feature(&sides->right, feature)->key))
                best_mm = distances_mm[row][best = feature];
        if (best != NO_FEATURE)
            expect_match(&sides->matches, count++, row, best);
        if (best != NO_FEATURE && rule.wants_distances)
            assert_int_equal(sides->matches.distances_mm[count - 1], MAX(best_mm, 0));
    }
    assert_int_equal(sides->matches.count, count);
    assert_true(count > 20);
}

static void test_the_nearest_to_many_points_agrees_with_brute_force(void **state) {
    (void)state;
    static const struct {
        struct position corner;
        int steps;
        enum kind kind;
        double radius_m;
    } cases[] = {
        {{179.75, 60}, 4, KIND_COUNT},    {{10, -0.25}, 4, KIND_LINE},
        {{179.75, 89.5}, 4, KIND_POINTS}, {{100, -80}, 1280, KIND_POINT, 900000},
        {{179, 88}, 16, KIND_POINT, 300},
    };
    static int64_t distances_mm[NEAREST_POINTS][NEAREST_FEATURES];
    struct point points[NEAREST_POINTS];
    uint32_t keys[NEAREST_POINTS];
    for (uint32_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct sides sides;
        sides_start(&sides, maker_start(i, cases[i].corner, cases[i].steps), cases[i].kind);
        struct right_feature *features = (void *)sides.right.features->data;
        struct shape *own_left = sides.left[0];
        sides.right.features->len = NEAREST_FEATURES;
        scatter(&sides.maker, points);
        for (size_t row = 0; row < NEAREST_POINTS; row++) {
            struct position position = position_of_point(points[row]);
            struct shape left = shape_of_position(&position);
            sides.left[0] = &left;
            keys[row] = row % 7 ? row % 5 : KEY_NONE;
            for (size_t number = 0; number < NEAREST_FEATURES; number++) {
                features[number].radius_m = number % 2 ? cases[i].radius_m : 0;
                int64_t distance_mm = distance_mm_of(&sides, 0, number);
                bool meets = distance_mm == 0 && (features[number].radius_m > 0 ||
                                                  geos_says(&sides, GEOSIntersects_r, 0, number));
                distances_mm[row][number] = meets ? -1 : distance_mm;
            }
        }
        for (int way = 0; way < 5; way++) {
            for (uint32_t number = 0; way == 4 && number < NEAREST_FEATURES; number++)
                features[number].key = number % 3 == 2 ? 3 : number % 3;
            check_nearest(&sides,
                          (struct match_rule){PREDICATE_NEAREST,
                                              way / 2 == 1 ? 2000.0 * cases[i].steps : FARTHEST_M,
                                              .wants_distances = way % 2 == 0},
                          points, way == 4 ? keys : NULL, distances_mm);
        }
        sides.left[0] = own_left;
        sides.right.features->len = SHAPE_COUNT;
        sides_end(&sides);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_atlas_agrees_with_geos_as_it_changes),
        cmocka_unit_test(test_each_relation_agrees_with_geos),
        cmocka_unit_test(test_searches_by_distance_agree_with_brute_force),
        cmocka_unit_test(test_the_nearest_to_many_points_agrees_with_brute_force),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
