/* What filters mean, on a few rows that are written out. */
#include "filter/filter.h"
#include "filter/parse.h"
#include "filter/unicode.h"
#include "tests/unit/support.h"

#include <cjson/cJSON.h>

/* Cases name these rows a to g. */
static const char reports[] =
    "{'id':'367000140','t':'2020-06-30T00:00:00Z','lon':175,'lat':0,'alt':1000,"
    "'code':'007','name':'Straße','tags':['x','y',1.0],'price':0.30,'day':'2020-06-30',"
    "'up':true,'ok':'TRUE','big':9007199254740993}\n"
    "{'id':'007','t':'2020-06-30T00:00:00.500Z','lon':-175,'lat':0,'alt':'ground',"
    "'code':7,'name':'Chișinău','tags':['y'],'price':1e2,'day':'2020-07-01','up':false,"
    "'ok':'False','big':9007199254740992}\n"
    "{'id':'3944e1','t':'2020-06-30T23:59:59.999Z','lon':180,'lat':89.9,'alt':1000.5,"
    "'code':'7700','name':'100%_\\\\','tags':[],'höhe m':3,'big':18446744073709551615}\n"
    "{'id':'7','t':'2020-07-01T00:00:00Z','lon':90,'lat':85,'alt':null,'code':7700,"
    "'name':'O\\u0027Hare','tags':[['y'],null],'seen':1593561600}\n"
    "{'lon':10,'lat':10,'code':'N1','tags':'[1, 2]',"
    "'east':'2020-06-30T12:00:00+02:00','west':'2020-06-30T11:00:00Z'}\n"
    "{'type':'Feature','properties':{},'geometry':{'type':'Polygon','coordinates':"
    "[[[0,0,1],[4,0,1],[4,4,1],[0,4,1],[0,0,1]]]}}\n"
    "{'type':'Feature','properties':{},'geometry':{'type':'Point','coordinates':"
    "[10.00000004,5]}}\n";

struct match {
    const char *filter, *rows;
};

static void check_matches(const struct match *cases, size_t count) {
    g_autofree char *lines = g_strdelimit(g_strdup(reports), "'", '"');
    struct outcome outcome;
    outcome_init(&outcome, &jsonl_format, text_of(lines));
    const struct batch *batch = &outcome.accepted.batch;
    assert_int_equal(batch->count, 7);
    size_t failures = 0;
    for (size_t i = 0; i < count; i++) {
        struct error error;
        struct filter *filter = filter_parse(text_of(cases[i].filter), &error);
        if (!filter)
            fail_msg("%s: %s", cases[i].filter, error.message);
        struct evaluator *evaluator = evaluator_new(filter);
        uint32_t rows[7];
        char letters[8] = "";
        for (size_t j = evaluator_select(evaluator, batch, rows); j-- > 0;)
            letters[j] = (char)('a' + rows[j]);
        if (strcmp(letters, cases[i].rows) != 0) {
            print_error("%s gives \"%s\", not \"%s\"\n", cases[i].filter, letters, cases[i].rows);
            failures++;
        }
        evaluator_free(evaluator);
        filter_free(filter);
    }
    outcome_destroy(&outcome);
    assert_int_equal(failures, 0);
}

static void test_numbers_and_text(void **state) {
    (void)state;
    static const struct match cases[] = {
        {"alt > 1000", "c"},
        {"alt <> 1000", "c"},
        {"alt = 'ground'", "b"},
        {"alt <> 'ground'", "ac"},
        {"alt >= '999'", "abc"},
        {"code = 7700", "cd"},
        {"code = '7700'", "cd"},
        {"code = 7", "ab"},
        {"code = '007'", "a"},
        {"code NOT IN ('7700', 'N1')", "ab"},
        {"code LIKE '77%'", "cd"},
        {"id = 367000140", "a"},
        {"id = 007", "b"},
        {"id = 7", "d"},
        {"3944e1 = id", "c"},
        {"IN ('007', 7)", "bd"},
        {"id = code", ""},
        {"id IS NULL", "efg"},
        {"price = 0.1 + 0.2", "a"},
        {"price = 100", "b"},
        {"price * 3 = 0.9", "a"},
        {"big = 9007199254740993", "a"},
        {"big > 18446744073709551614", "c"},
        {"{\"op\": \"=\",\n \"args\": [{\"property\": \"big\"}, 9007199254740993]}", "a"},
        {"alt > 305 / 0.30485", "c"},
        {"alt div 3 = 333 AND alt % 3 = 1", "a"},
        {"-alt < -10 ^ 3", "c"},
        {"alt / 0 IS NULL", "abcdefg"},
        {"lon = 175.00000001", ""},
        {"lon BETWEEN 174.99999999 AND '175'", "a"},
        {"lon IS NULL", "f"},
        {"\"höhe m\" = 3", "c"},
    };
    check_matches(cases, G_N_ELEMENTS(cases));
}

static void test_unknown_is_neither_true_nor_false(void **state) {
    (void)state;
    static const struct match cases[] = {
        {"NOT alt > 1000", "a"},
        {"alt > 1000 OR NOT alt > 1000", "ac"},
        {"NOT (alt > 1000 AND lat = 0)", "acdeg"},
        {"(alt > 1000) IS NULL", "bdefg"},
        {"alt NOT BETWEEN nothing AND 1000", "c"},
        {"alt NOT IN (1000, nothing)", ""},
        {"up", "a"},
        {"NOT up", "b"},
        {"ok", "a"},
        {"NOT ok", "b"},
        {"ok = true", "a"},
        {"ok <> true", "b"},
        {"ok = up", "ab"},
        {"(ok OR lat = 1) = false", "b"},
        {"to_number(ok) = 0", "b"},
        {"t >= '20200701'", "d"},
        {"nothing IS NULL", "abcdefg"},
        {"INCLUDE", "abcdefg"},
        {"EXCLUDE", ""},
    };
    check_matches(cases, G_N_ELEMENTS(cases));
}

static void test_patterns_and_arrays(void **state) {
    (void)state;
    static const struct match cases[] = {
        {"name LIKE 'Stra_e'", "a"},
        {"name LIKE '%\\%\\_\\\\'", "c"},
        {"name LIKE '%a%e'", "ad"},
        {"name LIKE 'stra%'", ""},
        {"name ILIKE 'STRA%'", "a"},
        {"name = 'O''Hare' AND name = 'O\\'Hare'", "d"},
        {"name = '100%_\\\\'", "c"},
        {"name ILIKE '100%\\\\%'", "c"},
        {"CASEI(name) = CASEI('STRASSE')", "a"},
        {"ACCENTI(name) = 'Chisinau'", "b"},
        {"ACCENTI('が') = 'か' OR NOT ACCENTI('한') LIKE '_'", ""},
        {"'aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa' LIKE "
         "'%a%a%a%a%a%a%a%a%a%a%a%a%a%a%a%a%a%a%a%a%a%a%a%a%b'",
         ""},
        {"A_CONTAINS(tags, ('y'))", "ab"},
        {"A_CONTAINS(tags, (('y')))", "d"},
        {"A_EQUALS(tags, (1, 'y', 'x', 'x'))", "a"},
        {"A_EQUALS(tags, ())", "c"},
        {"A_CONTAINEDBY(tags, ('y', 'z'))", "bc"},
        {"A_OVERLAPS((1, 5), tags)", "ae"},
        {"NOT A_OVERLAPS(name, ('x'))", ""},
    };
    check_matches(cases, G_N_ELEMENTS(cases));
}

/* Long runs of few letters, on which going back would take the product of the lengths. */
static void test_patterns_match_as_regular_expressions_do(void **state) {
    (void)state;
    static const struct {
        const char *text, *pattern, *expression;
    } parts[] = {{"é", "é", "é"},   {"é", "_", "."},   {"a", "a", "a"},
                 {"%", "\\%", "%"}, {"_", "\\_", "_"}, {"", "%", ".*"}};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    size_t matches = 0;
    for (int round = 0; round < 600; round++) {
        g_autoptr(GString) text = g_string_new(NULL), pattern = g_string_new("%"),
                           expression = g_string_new("^.*");
        for (int i = 0; i < 200; i++)
            g_string_append(text, "é");
        for (int i = 0, count = g_rand_int_range(random, 20, 150); i < count; i++) {
            int part = g_rand_int_range(random, 0, i < count - 4 ? 2 : G_N_ELEMENTS(parts));
            g_string_append(text, g_rand_int_range(random, 0, 60) ? parts[part].text : "€");
            g_string_append(pattern, parts[part].pattern);
            g_string_append(expression, parts[part].expression);
        }
        bool is_like = g_regex_match_simple(g_string_append(expression, "$")->str, text->str, 0, 0);
        if (text_is_like(buffer_text(text), buffer_text(pattern)) != is_like)
            fail_msg("%s LIKE %s", text->str, pattern->str);
        matches += is_like;
    }
    assert_in_range(matches, 100, 500);
}

static void test_times(void **state) {
    (void)state;
    static const struct match cases[] = {
        {"t AFTER 2020-06-30T00:00:00Z", "bcd"},
        {"t BEFORE 2020-06-30T02:00:00.5+02:00", "a"},
        {"t TEQUALS 2020-07-01T00:00:00Z", "d"},
        {"t DURING 2020-06-30T00:00:00Z/2020-06-30T00:00:01Z", "b"},
        {"t DURING 2020-06-30T00:00:00Z/PT1S", "b"},
        {"t DURING P1M/2020-07-01T00:00:00Z", "abc"},
        {"t BEFORE OR DURING 2020-06-30T00:00:00Z/P1D", "abc"},
        {"t DURING OR AFTER 2020-06-30T00:00:00Z/PT1S", "bcd"},
        {"t = DATE('2020-06-30')", "abc"},
        {"t > DATE('2020-06-30')", "d"},
        {"t > '2020-06-30'", "bcd"},
        {"t >= 1593561600", "d"},
        {"t IN (1593561600000, '2020-06-30 00:00')", "ad"},
        {"t IS NULL", "efg"},
        {"T_INTERSECTS(t, INTERVAL('..', '2020-06-30'))", "abc"},
        {"T_DISJOINT(t, INTERVAL('2020-06-30T00:00:00.001Z', '..'))", "a"},
        {"T_MEETS(INTERVAL(day, '2020-07-01'), INTERVAL('2020-07-01', '..'))", "ab"},
        {"T_CONTAINS(day, t)", ""},
        {"T_EQUALS(day, t)", "a"},
        {"day > t", "b"},
        {"east < west", "e"},
        {"seen = t", "d"},
        {"name < TIMESTAMP('2020-06-30T00:00:00Z')", ""},
    };
    check_matches(cases, G_N_ELEMENTS(cases));
}

/* Two intervals have exactly one of Allen's thirteen relations. */
static void test_intervals(void **state) {
    (void)state;
    static const char *const others[][3] = {
        {"BEFORE", "21", "25"},   {"AFTER", "01", "09"},     {"MEETS", "20", "25"},
        {"METBY", "01", "10"},    {"OVERLAPS", "15", "25"},  {"OVERLAPPEDBY", "01", "15"},
        {"STARTS", "10", "25"},   {"STARTEDBY", "10", "15"}, {"DURING", "01", "25"},
        {"CONTAINS", "12", "18"}, {"FINISHES", "01", "20"},  {"FINISHEDBY", "15", "20"},
        {"EQUALS", "10", "20"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        for (size_t j = 0; j < G_N_ELEMENTS(others); j++) {
            g_autofree char *filter =
                g_strdup_printf("up AND T_%s(INTERVAL('2021-03-10', '2021-03-20'), "
                                "INTERVAL('2021-03-%s', '2021-03-%s'))",
                                others[i][0], others[j][1], others[j][2]);
            check_matches(&(struct match){filter, i == j ? "a" : ""}, 1);
        }
}

static void test_places(void **state) {
    (void)state;
    static const struct match cases[] = {
        {"BBOX(geom, 170, -10, -170, 10)", "ab"},
        {"BBOX(geom, 4, 4, 10, 10, 'EPSG:4326')", "ef"},
        {"BBOX(geom, 10, 10, 10, 10)", "e"},
        {"S_WITHIN(geom, BBOX(0, 0, -1, 10.1, 10, 1))", "fg"},
        {"S_TOUCHES(geom, ENVELOPE(4, 10, 10, 4))", "ef"},
        {"CONTAINS(geom, POINT Z (1 1 5))", "f"},
        {"WITHIN(POINT(1 1), geom)", "f"},
        {"S_EQUALS(geom, POINT(10.00000004 5))", "g"},
        {"S_DISJOINT(geom, POLYGON((0 0, 20 20, 20 0, 0 0)))", "abcd"},
        {"INTERSECTS(geom, SRID=4326;MULTIPOINT(10 10, 175 0))", "ae"},
        {"CROSSES(geom, LINESTRING(-1 -1, 10 10))", "f"},
        {"S_WITHIN(geom, GEOMETRYCOLLECTION(POLYGON((-1 -1, 3 -1, 3 5, -1 5, -1 -1)), "
         "POLYGON((2 -1, 5 -1, 5 5, 2 5, 2 -1))))",
         "f"},
        {"DWITHIN(geom, POINT(0 89.9), 25, kilometers)", "c"},
        {"DWITHIN(geom, POINT(0 89.9), 22, kilometers)", ""},
        {"DWITHIN(geom, POINT(-45 65.5), 3200, kilometers)", "cd"},
        {"DWITHIN(geom, POINT(-180 0), 301, nautical miles)", "ab"},
        {"DWITHIN(geom, POINT(5 2), 111200, meters)", "f"},
        {"DWITHIN(geom, LINESTRING(0 0, 20 20), 0, meters)", "ef"},
        {"DWITHIN(geom, LINESTRING(-170 84, 170 84), 70, statute miles)", "d"},
        {"BEYOND(geom, POINT(2 2), 2000, kilometers)", "abcd"},
        {"NOT S_INTERSECTS(name, POINT(0 0))", ""},
    };
    check_matches(cases, G_N_ELEMENTS(cases));
}

static void check_refusal(const char *text, const char *message) {
    struct error error;
    if (filter_parse(text_of(text), &error))
        fail_msg("%.60s is accepted", text);
    assert_int_equal(error.kind, ERROR_CONFIG);
    if (!strstr(error.message, message))
        fail_msg("%.60s: %s", text, error.message);
}

static void test_errors_point_at_their_place(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"alt >", "column 6, at the end: expected a value or a property"},
        {"é = 'x", "column 5, at `'x`: the quote is not closed"},
        {"a = 1\nAND b c", "line 2, column 7, at `c`: expected an operator"},
        {"(a = 1", "column 7, at the end: expected a closing parenthesis"},
        {"a = NULL", "test for it with IS NULL"},
        {"a = '\xff'", "column 6, at the end: what follows is not UTF-8"},
        {"a = 1 AND avg(b) > 2", "column 11, at `avg(b) > 2`: unknown function \"avg\""},
        {"avg(b)", "; the known ones are CASEI, ACCENTI, "},
        {"avg(b)", ", A_OVERLAPS"},
        {"a = 1 AND 2", "column 11, at `2`: expected a condition"},
        {"t > 'noon'", "column 5, at `'noon'`: expected a time"},
        {"t > DATE('2021-02-29')", "column 10, at `'2021-02-29')`: expected a time"},
        {"t DURING 2021-01-02/2021-01-01", "ends before it starts"},
        {"t DURING 2021-01-02/P1H", "expected a duration"},
        {"lat = 'north'", "expected a number"},
        {"CASEI(a, b) = 'x'", "CASEI takes 1 argument, not 2"},
        {"S_INTERSECTS(t, POINT(0 0))", "column 14, at `t, POINT(0 0))`: expected a geometry"},
        {"S_INTERSECTS(geom, POINT(90 180))", "a latitude from -90 to 90"},
        {"S_INTERSECTS(geom, POLYGON((0 0, 1 1, 1 0)))", "end where it starts"},
        {"BBOX(geom, 0, 10, 5, 5)", "south is greater than its north"},
        {"BBOX(geom, 190, 0, 5, 5)", "a longitude from -180 to 180"},
        {"BBOX(geom, 0, 0, 5, 5, 'EPSG:3857')", "column 24, at `'EPSG:3857')`: the system"},
        {"DWITHIN(geom, POINT(0 0), 1, degrees)", "the unit must be meters"},
        {"{\"op\": \"=\", \"args\": [1,]}", "column 24, at `]}`: invalid JSON"},
        {"{\"op\": \"not\", \"args\": [{\"name\": 1}]}", "column 24, at `{\"name\": 1}]}`"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        check_refusal(cases[i][0], cases[i][1]);
}

static char *repeat(const char *start, const char *piece, size_t times, const char *end) {
    GString *text = g_string_new(start);
    for (size_t i = 0; i < times; i++)
        g_string_append(text, piece);
    return g_string_free(g_string_append(text, end), false);
}

static void test_size_is_bounded(void **state) {
    (void)state;
    static const char *const cases[][4] = {
        {"", "(", "", "nested more than 128 deep"},
        {"", "NOT ", "a", "nested more than 128 deep"},
        {"a = 1", " + 1", "", "nested more than 128 deep"},
        {"INTERSECTS(geom, ", "GEOMETRYCOLLECTION(", "", "nested more than 128 deep"},
        {"", "{\"op\":\"not\",\"args\":[", "", "invalid JSON"},
        {"a LIKE '", "%a", "'", "a pattern may have at most"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = repeat(cases[i][0], cases[i][1], 5000, cases[i][2]);
        check_refusal(text, cases[i][3]);
    }
    g_autofree char *too_long = repeat("", " ", FILTER_MOST_BYTES, "a");
    check_refusal(too_long, "must have from 1 to 1048576");
    g_autofree char *chain = repeat("", "alt = 1 OR ", 5000, "alt = 1000");
    g_autofree char *list = repeat("alt IN (", "1, ", 5000, "1000)");
    check_matches((struct match[]){{chain, "a"}, {list, "a"}}, 2);
}

static void test_fields_of_joined_filters(void **state) {
    (void)state;
    struct error error;
    struct filter *filter = filter_and(filter_parse(text_of("b = 1 AND lon > b"), &error),
                                       filter_parse(text_of("b = 2 OR ALT = 1"), &error));
    assert_true(g_strv_equal(filter_fields(filter), (const char *[]){"b", "ALT", NULL}));
    assert_int_equal(filter_parts(filter), PART_POINT | PART_FIELDS);
    assert_false(filter_reads_geometry(filter));
    assert_true(filter_check_fields(filter, (const char *[]){"ALT", "b", NULL}, &error));
    assert_false(filter_check_fields(filter, (const char *[]){"alt", "b", NULL}, &error));
    assert_string_equal(error.message,
                        "column 10, at `ALT = 1`: unknown property \"ALT\" (did you mean "
                        "\"alt\"?); the known ones are id, t, lon, lat, geom, alt, b");
    filter_free(filter);
}

static void check_trees(const char *text, const char *other_text, bool are_equal) {
    struct pool pool = {0};
    struct error error;
    const struct node *a = parse_expression(text_of(text), &pool, &error);
    const struct node *b = a ? parse_expression(text_of(other_text), &pool, &error) : NULL;
    if (!b || node_equal(a, b) != are_equal)
        fail_msg("%s: %s", text, b ? other_text : error.message);
    pool_destroy(&pool);
}

static void test_spellings_give_one_tree(void **state) {
    (void)state;
    check_trees("(NOT a IS NULL AND -b < 2) AND c",
                "{\"args\":[{\"op\":\"not\",\"args\":[{\"op\":\"isNull\",\"args\":[{\"property\":"
                "\"a\"}]}]},{\"op\":\"<\",\"args\":[{\"op\":\"*\",\"args\":[-1,{\"property\":"
                "\"b\"}]},2.0]},{\"property\":\"c\"}],\"op\":\"and\"}",
                true);
    check_trees("BBOX(geom, 1, 2, 3, 4)", "s_intersects(\"geom\", BBOX(1, 2, 3, 4))", true);
    check_trees("t DURING 2020-01-31T00:00:00Z/P1M",
                "T_DURING(t, INTERVAL('2020-01-31T00:00:00Z', '2020-02-29T00:00:00Z'))", true);
    check_trees("'\\a\\b\\t\\n\\v\\f\\r \\d'", "'\a\b\t\n\v\f\r \\\\d'", true);
    check_trees("a = 1", "a = '1'", false);
    check_trees("a = 1", "A = 1", false);
    check_trees("f(POINT(1 2))", "f(POINT(2 1))", false);
}

static void test_examples_of_the_standard(void **state) {
    (void)state;
    const char *samples = g_getenv("UPDRAFT_SAMPLES");
    if (!samples || !*samples)
        skip();
    g_autofree char *path = g_build_filename(samples, "cql2/examples.jsonl", NULL), *all = NULL;
    assert_true(g_file_get_contents(path, &all, NULL, NULL));
    for (struct text rest = text_of(all); rest.length > 0;) {
        struct text line = text_take_until(&rest, '\n');
        cJSON *example = cJSON_ParseWithLength(line.bytes, line.length);
        char *json = cJSON_Print(cJSON_GetObjectItem(example, "json"));
        check_trees(cJSON_GetStringValue(cJSON_GetObjectItem(example, "text")), json, true);
        cJSON_free(json);
        cJSON_Delete(example);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_numbers_and_text),
        cmocka_unit_test(test_unknown_is_neither_true_nor_false),
        cmocka_unit_test(test_patterns_and_arrays),
        cmocka_unit_test(test_patterns_match_as_regular_expressions_do),
        cmocka_unit_test(test_times),
        cmocka_unit_test(test_intervals),
        cmocka_unit_test(test_places),
        cmocka_unit_test(test_errors_point_at_their_place),
        cmocka_unit_test(test_size_is_bounded),
        cmocka_unit_test(test_fields_of_joined_filters),
        cmocka_unit_test(test_spellings_give_one_tree),
        cmocka_unit_test(test_examples_of_the_standard),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
