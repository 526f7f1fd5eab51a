/* Computed fields, and the geometry functions against known values. */
#include "filter/formula.h"
#include "formats/writers.h"
#include "geo/proximity.h"
#include "tests/unit/support.h"

#define GLOBE_M2 (4 * M_PI * EARTH_RADIUS_M * EARTH_RADIUS_M)
#define CAP_M2(radius_m) (GLOBE_M2 * pow(sin((radius_m) / EARTH_RADIUS_M / 2), 2))

/* The record with the field v, as a JSON line; or the error. */
static char *calculate(const char *expression) {
    g_autofree char *text = g_strconcat("v=", expression, NULL);
    struct error error;
    struct formulas *formulas = formulas_parse(&(GPtrArray){(void *[]){text}, 1}, &error);
    if (!formulas)
        return g_strdup(error.message);
    struct outcome outcome;
    outcome_init(&outcome, &jsonl_format,
                 text_of("{\"id\":\"a\",\"t\":1700000000,\"lon\":179.99,\"lat\":80,\"r\":5000}\n"));
    struct calculator *calculator = calculator_new(formulas);
    calculator_fill(calculator, &outcome.accepted, (struct shape_field){0});
    GString *line = g_string_new(NULL);
    jsonl_write(line, &outcome.accepted.batch);
    calculator_free(calculator);
    formulas_free(formulas);
    outcome_destroy(&outcome);
    return g_string_free(line, FALSE);
}

static void test_large_values_fill_only_a_batch(void **state) {
    (void)state;
    g_autofree char *filling = g_strnfill(100000, 'y');
    g_autofree char *text = g_strdup_printf("v=concat(id, '%s')", filling);
    struct formulas *formulas =
        formulas_parse(&(GPtrArray){(void *[]){text}, 1}, &(struct error){0});
    g_autoptr(GString) lines = g_string_new(NULL);
    for (int i = 0; i < 1000; i++)
        g_string_append(lines, "{\"id\":\"a\",\"lon\":1,\"lat\":2}\n");
    struct outcome outcome;
    outcome_init(&outcome, &jsonl_format, buffer_text(lines));
    struct calculator *calculator = calculator_new(formulas);
    calculator_fill(calculator, &outcome.accepted, (struct shape_field){0});
    assert_in_range(outcome.accepted.batch.count, 1, 100);
    assert_int_equal(outcome.accepted.batch.heap.length, outcome.accepted.batch.count * 100001);
    calculator_free(calculator);
    formulas_free(formulas);
    outcome_destroy(&outcome);
}

static void test_sizes(void **state) {
    (void)state;
    const double sine_1 = sin(DEGREE_RADIANS), to_pole_m = 10 * DEGREE_M;
    const struct {
        const char *expression;
        double expected, share;
    } cases[] = {
        {"area(BBOX(-180, -90, 180, 90))", GLOBE_M2, 1e-12},
        {"area(BBOX(170, 30, -170, 90))", GLOBE_M2 / 4 / 18, 1e-12},
        {"area(POLYGON((0 0, 0 90, 90 0, 0 0)))", GLOBE_M2 / 4 / M_PI, 1e-12},
        {"area(POLYGON((0 -1, 4 -1, 4 1, 0 1, 0 -1), (1 0, 2 0, 2 1, 1 0), (1 0, 2 0, 2 -1, 1 0)))",
         GLOBE_M2 * sine_1 * 3.5 / 360, 1e-5},
        {"area(BBOX(8, 60, 8.0002, 60.0001))", pow(DEGREE_M / 1e4, 2), 1e-5},
        {"area(LINESTRING(0 0, 1 1, 1 0, 0 0)) + length(geom)", 0, 0},
        {"length(LINESTRING(0 0, 90 0, 90 90))", HALF_GLOBE_M, 1e-12},
        {"length(MULTILINESTRING((179 60, 180 60), (-180 60, -179 60)))", DEGREE_M, 1e-12},
        /* The elliptic integral of sqrt(1 + cos^2) over a right angle. */
        {"length(LINESTRING(0 0, 90 90))", 1.910098894513856 * EARTH_RADIUS_M, 1e-9},
        {"length(BBOX(0, 0, 2, 60))", 123 * DEGREE_M, 1e-12},
        {"length(intersection(LINESTRING(0 60, 10 60), BBOX(2, 50, 6, 70)))", 2 * DEGREE_M, 1e-12},
        {"area(intersection(BBOX(170, 0, -170, 90), BBOX(-175, 30, 0, 90)))", GLOBE_M2 / 288, 1e-9},
        {"area(intersection(POLYGON((0 0, 2 2, 2 0, 0 2, 0 0)), BBOX(0, 0, 1, 2)))",
         DEGREE_M * DEGREE_M, 1e-3},
        {"distance(geom, POINT(-0.01 80))", 2 * to_pole_m, 1e-9},
        {"distance(geom, BBOX(170, 70, -170, 85))", 0, 0},
        {"distance(geom, LINESTRING(100 70, 180 70))", to_pole_m, 1e-7},
        {"distance(POINT(-179 0), LINESTRING(179 -10, 179 20))", 2 * DEGREE_M, 1e-7},
        {"distance(BBOX(0, 0, 10, 10), LINESTRING(-20 11, 30 11))", DEGREE_M, 1e-6},
        {"area(buffer(POINT(8 47), 10))", CAP_M2(10), 2e-3},
        {"area(buffer(geom, 5, 'km'))", CAP_M2(5000), 2e-3},
        {"area(buffer(geom, r))", CAP_M2(5000), 2e-3},
        {"area(buffer(geom, 2000000))", CAP_M2(2e6), 2e-3},
        {"area(buffer(POINT(0 -90), 1000))", CAP_M2(1000), 3e-3},
        {"area(buffer(POINT(30 89.99), 1100))", CAP_M2(1100), 3e-3},
        {"distance(buffer(geom, r), POINT(0 90))", to_pole_m - 5000, 1e-5},
        {"area(buffer(LINESTRING(0 -80, 0 80), 1000))", 160 * DEGREE_M * 2000 + CAP_M2(1000), 1e-3},
        {"area(buffer(LINESTRING(170 60, 180 60), 1000))", 5 * DEGREE_M * 2000 + CAP_M2(1000),
         1e-3},
        {"area(buffer(BBOX(0, 0, 0.1, 0.1), -1000))", pow(DEGREE_M / 10 - 2000, 2), 1e-3},
        {"area(buffer(buffer(geom, r), -2000))", CAP_M2(3000), 6e-3},
        {"area(buffer(geom, -1)) + area(buffer(geom, 0))", 0, 0},
    };
    size_t failures = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *line = calculate(cases[i].expression);
        const char *value = strstr(line, "\"v\":");
        double expected = cases[i].expected;
        if (value && g_ascii_isdigit(value[4]) &&
            fabs(g_ascii_strtod(value + 4, NULL) - expected) <= cases[i].share * expected)
            continue;
        print_error("%s should be %.6f: %s\n", cases[i].expression, expected, line);
        failures++;
    }
    assert_int_equal(failures, 0);
}

static void test_values_and_errors(void **state) {
    (void)state;
    static const struct {
        const char *expression, *words;
    } cases[] = {
        {"r / 8 + 0.1", "\"v\":625.1}"},
        {"r > 1", "\"v\":true}"},
        {"casei('ABC')", "\"v\":\"abc\"}"},
        {"t", "\"v\":\"2023-11-14T22:13:20"},
        {"DATE('2021-09-07')", "\"v\":\"2021-09-07\"}"},
        {"intersection(geom, BBOX(0, 0, 180, 90))", "\"v\":{\"type\":\"Point\",\"coordinates\":"},
        {"area(r)", "\"v\":null}"},
        {"buffer(geom, r * r)", "\"v\":null}"},
        {"distance(geom, intersection(geom, POINT(0 0)))", "\"v\":null}"},
        {"S_WITHIN(geom, buffer(POINT(-179.99 80), 400))", "\"v\":true}"},
        {"S_WITHIN(geom, buffer(POINT(-179.99 80), 380))", "\"v\":false}"},
        {"area(1)", "v: column 6, at `1)`: expected a geometry"},
        {"buffer(geom, geom)", "expected a number"},
        {"buffer(geom, 1e7)", "at most 5000000 metres"},
        {"(1, 2)", "expected a number, text"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *line = calculate(cases[i].expression);
        if (!strstr(line, cases[i].words))
            fail_msg("%s: %s", cases[i].expression, line);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_large_values_fill_only_a_batch),
        cmocka_unit_test(test_sizes),
        cmocka_unit_test(test_values_and_errors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
