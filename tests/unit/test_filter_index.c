/* Seeded random filters: the fast ways of selecting against each row's own truth, and bounds and
 * verdicts against what is selected. Then, how tight those are. */
#include "filter/compiled.h"
#include "geo/proximity.h"
#include "tests/unit/support.h"

#define PICK(random, choices) ((choices)[g_rand_int_range(random, 0, G_N_ELEMENTS(choices))])
#define MIDNIGHT_MS INT64_C(1593475200000) /* 2020-06-30 */

enum {
    CLUSTERS = 75,
    CLUSTER_ROWS = 8,
    ROWS = CLUSTERS * CLUSTER_ROWS,
    FILTERS = 1500,
};

/* Rows and filters draw on the same few values, so that they meet at their edges. */
static const double lons[] = {-180, -179.9, -170, -10, 0, 0.1, 5, 10, 170, 179.9, 180};
static const double lats[] = {-90, -89.9, -60, -10, 0, 0.1, 5, 10, 60, 89.9, 90};
static const char *const ids[] = {"7",         "007",       "abc",
                                  "367000140", "367000141", "a-much-longer-id-7"};
static const int64_t offsets_ms[] = {-DAY_MS, -1, 0, 1, 500, DAY_MS - 1, DAY_MS, 2 * DAY_MS};

static struct point random_point_near(GRand *random, struct point centre, int64_t spread_e7) {
    int64_t lon_e7 = centre.lon_e7 + random_between(random, -spread_e7, spread_e7);
    int64_t lat_e7 = centre.lat_e7 + random_between(random, -spread_e7, spread_e7);
    return (struct point){(int32_t)CLAMP(lon_e7, -LON_MAX_E7, LON_MAX_E7),
                          (int32_t)CLAMP(lat_e7, -LAT_MAX_E7, LAT_MAX_E7)};
}

static void set_random_field(GRand *random, struct builder *builder, struct column *column) {
    static const char *const texts[] = {"7", "007", "abc", "0.5", "a-much-longer-id-7"};
    static const struct value others[] = {
        {VALUE_ABSENT}, {VALUE_NULL}, {VALUE_BOOLEAN, 1}, {VALUE_NUMERAL, 0, {"7e0     ", 3}}};
    int choice = g_rand_int_range(random, 0, 4);
    unsigned places = (unsigned)g_rand_int_range(random, 0, 4);
    int64_t whole = random_between(random, -1, 8) * powers_of_ten[places];
    struct value value = {VALUE_DECIMAL + places, whole + random_between(random, -1, 1), {""}};
    if (choice == 0)
        set_text(builder, column, PICK(random, texts));
    else
        builder_set(builder, column, choice == 1 ? &PICK(random, others) : &value);
}

/* One that rounds to the point. */
static void set_exact_geometry(GRand *random, struct builder *builder, struct point point) {
    struct position position = position_of_point(point);
    double lon = position.lon + g_rand_double_range(random, -4e-8, 4e-8);
    double lat = position.lat + g_rand_double_range(random, -4e-8, 4e-8);
    g_autofree char *json = g_strdup_printf("{\"type\":\"Point\",\"coordinates\":[%.9f,%.9f]}",
                                            CLAMP(lon, -180, 180), CLAMP(lat, -90, 90));
    size_t field = builder_field(builder, GEOMETRY_FIELD);
    builder_set(builder, &builder->batch.fields[field],
                &(struct value){.tag = VALUE_JSON, .text = text_of(json)});
}

static struct filter_region add_cluster(GRand *random, struct builder *builder, bool is_exact) {
    static const int64_t spreads_e7[] = {0, 1, 1000, DEGREE_E7, 30 * DEGREE_E7};
    struct batch *batch = &builder->batch;
    int64_t spread_e7 = PICK(random, spreads_e7), time_ms = MIDNIGHT_MS + PICK(random, offsets_ms);
    double lon = PICK(random, lons);
    struct point centre = point_from_degrees(lon, PICK(random, lats));
    centre = random_point_near(random, centre, PICK(random, spreads_e7));
    bool is_timed = g_rand_int_range(random, 0, 5), is_brief = g_rand_boolean(random);
    const char *id = g_rand_boolean(random) ? PICK(random, ids) : NULL;
    struct filter_region region = {.box = {INT32_MAX, INT32_MAX, INT32_MIN, INT32_MIN},
                                   .first_ms = INT64_MAX,
                                   .last_ms = INT64_MIN,
                                   .id = id ? text_of(id) : (struct text){0}};
    for (size_t i = 0; i < CLUSTER_ROWS; i++, batch->count++) {
        struct point point = random_point_near(random, centre, spread_e7);
        time_ms = is_brief ? time_ms : MIDNIGHT_MS + PICK(random, offsets_ms);
        batch->points[batch->count] = point;
        batch->times_ms[batch->count] = is_timed ? time_ms : TIME_NONE;
        region.box = box_around_both(
            region.box, (struct box){point.lon_e7, point.lat_e7, point.lon_e7, point.lat_e7});
        region.first_ms = MIN(region.first_ms, batch->times_ms[batch->count]);
        region.last_ms = MAX(region.last_ms, batch->times_ms[batch->count]);
        if (id || i > 0)
            set_text(builder, &batch->ids, id ? id : PICK(random, ids));
        else
            builder_set(builder, &batch->ids, &(struct value){VALUE_ABSENT});
        set_random_field(random, builder, &batch->fields[0]);
        if (is_exact && g_rand_boolean(random))
            set_exact_geometry(random, builder, point);
    }
    return region;
}

/* In a choice, $ and a letter stand for one of that letter's choices.
 * NOLINTBEGIN(bugprone-suspicious-missing-comma) */
static const char *const grammar[128] = {
    ['f'] = "$p|$p|$p|$p|NOT ($f)|($f AND $f)|($f OR $f)|($p AND $f)",
    ['p'] = "lon $c $x|$y $c lat|lon BETWEEN $x AND $x|lat IN ($y, $y)|lon + 1 $c lat|"
            "t $c $t|t BETWEEN $t AND $t|t IN ($t, $t)|T_$T(t, $I)|T_$T($I, t)|T_$T(INTERVAL(t, "
            "$t), $I)|"
            "id $c $v|id IN ($v, $v)|id LIKE '%7'|a $c $v|$v $c a|a IN ($v, $v, $v)|a * 2 $c 7|"
            "a BETWEEN $v AND $v|missing $c $v|$n IS NULL|a|TRUE|FALSE|"
            "BBOX(geom, $x, $y, $x, $y)|$S(geom, $g)|$S(geom, $g)|$S($g, geom)|"
            "DWITHIN(geom, POINT($P), $d, meters)|DWITHIN(geom, $g, $d, meters)",
    ['c'] = "=|=|<>|<|<=|>|>=",
    ['n'] = "t|id|lon|a|geom",
    ['x'] = "-180|-179.9|-170|-10|0|0.1|5|10|170|179.9|180|0.00000002|9.99999997",
    ['y'] = "-90|-89.9|-60|-10|0|0.1|5|10|60|89.9|90|0.00000002|5.00000005",
    ['v'] = "7|7.0|6.999|0.5|-1|1e30|22 / 3|'7'|'007'|'abc'|'0.5'|367000140|'a-much-longer-id-7'|"
            "TRUE|1 / 0",
    ['t'] = "2020-06-29|2020-06-30|2020-07-01|2020-06-30T00:00:00Z|2020-06-30T00:00:00.500Z|"
            "2020-06-30T23:59:59.999Z",
    ['I'] = "$t|INTERVAL($t, $t)|INTERVAL('..', $t)|INTERVAL($t, '..')",
    ['T'] = "AFTER|BEFORE|DURING|EQUALS|INTERSECTS|DISJOINT|MEETS|STARTS|FINISHES|OVERLAPS",
    ['S'] = "S_INTERSECTS|S_INTERSECTS|S_DISJOINT|S_WITHIN|S_CONTAINS|S_TOUCHES|S_EQUALS|S_CROSSES",
    ['P'] = "$x $y",
    ['g'] = "BBOX($x, $y, $x, $y)|ENVELOPE($x, $x, $y, $y)|POINT($P)|LINESTRING($P, $P)|"
            "MULTIPOINT($P, $P)|POLYGON((1 2, $P, $P, 1 2))|POLYGON((0 0, 10 10, 10 -10, 0 0))|"
            "MULTIPOLYGON(((-10 -10, 10 -10, 10 60, -10 10, -10 -10), (0 0, 5 0, 5 5, 0 0)),"
            "((170 60, 180 60, 180 90, 170 60)))|"
            "GEOMETRYCOLLECTION(POINT(-10 5), POLYGON((0 0, 10 0, 10 10, 0 0)))",
    ['d'] = "0|50|22300|600000|3200000|15000000|30000000",
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

static void expand(GRand *random, char letter, GString *out) {
    struct text rest = text_of(grammar[(size_t)letter]), choice = {0};
    for (int64_t i = random_between(random, 0, (int64_t)text_count(rest, '|')); i >= 0; i--)
        choice = text_take_until(&rest, '|');
    for (size_t i = 0; i < choice.length; i++)
        if (choice.bytes[i] == '$')
            expand(random, choice.bytes[++i], out);
        else
            g_string_append_c(out, choice.bytes[i]);
}

static bool is_within_bounds(const struct filter_bounds *bounds, const struct batch *batch,
                             size_t row) {
    struct point point = batch->points[row];
    int64_t time_ms = batch->times_ms[row];
    struct value id = column_value(batch, &batch->ids, row);
    bool has_box = false, has_id = !bounds->ids;
    for (size_t i = 0; i < bounds->box_count; i++)
        has_box |= boxes_meet(bounds->boxes[i],
                              (struct box){point.lon_e7, point.lat_e7, point.lon_e7, point.lat_e7});
    for (size_t i = 0; bounds->ids && bounds->ids[i]; i++)
        has_id |= id.tag == VALUE_TEXT && text_equal(id.text, text_of(bounds->ids[i]));
    return has_box && has_id &&
           (time_ms == TIME_NONE ? bounds->allows_untimed
                                 : bounds->first_ms <= time_ms && time_ms <= bounds->last_ms);
}

static void check_filter(const char *text, const struct filter *filter, const struct batch *batch,
                         const struct filter_region *regions) {
    const struct column *fields[2] = {0};
    for (size_t i = 0; i < filter->field_count; i++)
        fields[i] = batch_field(batch, filter->fields[i]);
    struct scope scope = {batch, batch_field(batch, GEOMETRY_FIELD), fields};
    struct evaluator *evaluator = evaluator_new(filter);
    struct filter_bounds bounds = filter_bounds(filter);
    enum filter_verdict verdict = FILTER_SOME;
    uint32_t rows[ROWS];
    size_t count = evaluator_select(evaluator, batch, rows), next = 0;
    for (size_t row = 0; row < ROWS; row++) {
        bool is_selected = next < count && rows[next] == row;
        next += is_selected;
        if (row % CLUSTER_ROWS == 0)
            verdict = evaluator_judge(evaluator, &regions[row / CLUSTER_ROWS]);
        struct datum truth = scope_evaluate(&scope, filter->root, row);
        const char *fault = is_selected != datum_is(&truth, true)                   ? "selection"
                            : verdict == (is_selected ? FILTER_NONE : FILTER_ALL)   ? "verdict"
                            : is_selected && !is_within_bounds(&bounds, batch, row) ? "bounds"
                                                                                    : NULL;
        if (fault)
            fail_msg("%s: wrong %s for row %zu at %d, %d", text, fault, row,
                     batch->points[row].lon_e7, batch->points[row].lat_e7);
    }
    assert_int_equal(next, count);
    evaluator_free(evaluator);
    scope_destroy(&scope);
}

static void check_random_filters(uint32_t seed, bool has_exact_geometries) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GString) text = g_string_new(NULL);
    struct filter_region regions[CLUSTERS];
    struct builder builder;
    builder_init(&builder, PART_REPORT, ROWS);
    builder_field(&builder, "a");
    for (size_t i = 0; i < CLUSTERS; i++)
        regions[i] = add_cluster(random, &builder, has_exact_geometries);
    for (size_t checked = 0; checked < FILTERS;) {
        struct error error;
        expand(random, 'f', g_string_truncate(text, 0));
        /* Some boxes and intervals come out upside down. */
        struct filter *filter = filter_parse(buffer_text(text), &error);
        if (filter)
            check_filter(text->str, filter, &builder.batch, regions);
        else if (!strstr(error.message, "than its north") && !strstr(error.message, "it starts"))
            fail_msg("%s: %s", text->str, error.message);
        checked += filter != NULL;
        filter_free(filter);
    }
    builder_destroy(&builder);
}

static void test_random_filters(void **state) {
    (void)state;
    check_random_filters(1, false);
    check_random_filters(2, true);
}

static struct filter *parse(const char *text) {
    struct error error;
    struct filter *filter = filter_parse(text_of(text), &error);
    if (!filter)
        fail_msg("%s: %s", text, error.message);
    return filter;
}

static void test_bounds_are_tight(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"BBOX(geom, 170, -10, -170, 10)", "170,-10,180,10 -180,-10,-170,10 untimed"},
        {"NOT (lon < 1 OR lon > 2) AND lat = 3", "1,3,2,3 untimed"},
        {"INTERSECTS(geom, POLYGON((0 0, 4 1, 1 3, 0 0))) AND a = 1", "0,0,4,3 untimed"},
        {"DWITHIN(geom, POINT(180 0), 111195, meters)", "179,-1,180,1 -180,-1,-179,1 untimed"},
        {"DWITHIN(geom, POINT(0 89.5), 111195, meters)", "-180,88.5,180,90 untimed"},
        {"t > 1 AND t <= 3 OR lon > 180", "-180,-90,180,90 from 1001 to 3000 "},
        {"id IN ('b', 'a', 'c') AND id IN ('a', 'b') OR id = 7", "-180,-90,180,90 untimed 7 a b"},
        {"id = 'a' AND id = 'b'", "untimed"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct filter *filter = parse(cases[i][0]);
        struct filter_bounds bounds = filter_bounds(filter);
        g_autoptr(GString) text = g_string_new(NULL);
        for (const struct box *box = bounds.boxes; box < bounds.boxes + bounds.box_count; box++)
            g_string_append_printf(text, "%.5g,%.5g,%.5g,%.5g ", box->west_e7 / 1e7,
                                   box->south_e7 / 1e7, box->east_e7 / 1e7, box->north_e7 / 1e7);
        if (bounds.first_ms > TIME_MIN_MS)
            g_string_append_printf(text, "from %" PRId64 " to %" PRId64 " ", bounds.first_ms,
                                   bounds.last_ms);
        g_string_append(text, bounds.allows_untimed ? "untimed" : "");
        for (const char *const *id = bounds.ids; id && *id; id++)
            g_string_append_printf(text, " %s", *id);
        assert_string_equal(text->str, cases[i][1]);
        filter_free(filter);
    }
}

static void test_verdicts_are_tight(void **state) {
    (void)state;
    const struct filter_region region = {
        {DEGREE_E7, DEGREE_E7, 2 * DEGREE_E7, 2 * DEGREE_E7}, 1000, 2000, text_of("abc")};
    static const struct {
        const char *filter;
        enum filter_verdict verdict;
    } cases[] = {
        {"BBOX(geom, 0.9999999, 0, 3, 3) AND t BETWEEN 1 AND 2 AND id = 'abc'", FILTER_ALL},
        {"BBOX(geom, 2.0000001, 0, 3, 3) OR t > 2 OR id LIKE 'x%'", FILTER_NONE},
        {"lon >= 1 AND NOT lat > 2", FILTER_ALL},
        {"a = 1 OR lon >= 1", FILTER_ALL},
        {"a = 1 AND lon >= 1", FILTER_SOME},
        {"INTERSECTS(geom, POLYGON((0 0, 4.1 0, 0 4.1, 0 0)))", FILTER_ALL},
        {"INTERSECTS(geom, POLYGON((0 0, 1.9 0, 0 1.9, 0 0)))", FILTER_NONE},
        {"DISJOINT(geom, POLYGON((0 0, 1.9 0, 0 1.9, 0 0)))", FILTER_ALL},
        {"DWITHIN(geom, POINT(0 0), 315, kilometers)", FILTER_ALL},
        {"DWITHIN(geom, POINT(0 0), 157, kilometers)", FILTER_NONE},
        {"DWITHIN(geom, LINESTRING(0 0, 3 3), 80, kilometers)", FILTER_ALL},
        {"DWITHIN(geom, LINESTRING(0 5, 5 0), 70, kilometers)", FILTER_NONE},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct filter *filter = parse(cases[i].filter);
        struct evaluator *evaluator = evaluator_new(filter);
        if (evaluator_judge(evaluator, &region) != cases[i].verdict)
            fail_msg("%s", cases[i].filter);
        evaluator_free(evaluator);
        filter_free(filter);
    }
}

/* Against the nearest of many points along the edge, found in ever smaller stretches. */
static double distance_to_edge_m(struct point from, const struct position ends[2]) {
    double best = 0.5, least_m = INFINITY;
    for (int round = 0; round < 6; round++) {
        double middle = best, step = pow(100, -round - 1);
        for (int i = -100; i <= 100; i++) {
            double share = CLAMP(middle + i * step, 0, 1);
            double distance_m = great_circle_distance_m(
                from, point_from_degrees(ends[0].lon + share * (ends[1].lon - ends[0].lon),
                                         ends[0].lat + share * (ends[1].lat - ends[0].lat)));
            best = distance_m < least_m ? share : best;
            least_m = MIN(least_m, distance_m);
        }
    }
    return least_m;
}

static void test_distances(void **state) {
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int i = 0; i < 300; i++) {
        struct point from = random_point_near(random, (struct point){0}, 190 * DEGREE_E7 / 2);
        struct point to = random_point_near(random, from, (int64_t)LON_MAX_E7 >> i % 20);
        struct position place = position_of_point(from), ends[2] = {position_of_point(to)};
        double apart_m = great_circle_distance_m(from, to);
        struct circle wider = circle_make(place, apart_m + 0.001);
        struct circle narrower = circle_make(place, apart_m - 0.001);
        assert_true(circle_contains(&wider, ends[0]));
        assert_true(apart_m < 0.001 || !circle_contains(&narrower, ends[0]));

        ends[1] = position_of_point(random_point_near(random, from, (int64_t)LON_MAX_E7 >> i % 9));
        struct shape point = shape_of_position(&place);
        struct shape line = {SHAPE_LINE, envelope_between(ends[0], ends[1]), 2, .positions = ends};
        apart_m = distance_to_edge_m(from, ends);
        assert_true(outlines_are_near(&point, &line, apart_m + OUTLINE_TOLERANCE_M));
        assert_false(outlines_are_near(&line, &point, apart_m - OUTLINE_TOLERANCE_M));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_random_filters),
        cmocka_unit_test(test_bounds_are_tight),
        cmocka_unit_test(test_verdicts_are_tight),
        cmocka_unit_test(test_distances),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
