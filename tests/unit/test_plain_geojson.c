/* The quick reader of geometries beside cJSON, on seeded and damaged texts; and the quick writer
 * beside printf. */
#include "geo/plain_geojson.h"
#include "geo/shape.h"
#include "tests/unit/support.h"

static void append_value(GRand *random, GString *text, int depth) {
    if (depth == 0) {
        g_string_append_printf(text, "%.*f", g_rand_int_range(random, 0, 14),
                               g_rand_double_range(random, -180, 180));
        return;
    }
    for (int i = 0, count = g_rand_int_range(random, 1, 3); i < count; i++)
        append_value(random,
                     g_string_append(text, i == 0      ? "["
                                           : depth % 2 ? ","
                                                       : ", "),
                     depth - 1);
    g_string_append_c(text, ']');
}

static bool are_same(const cJSON *a, const cJSON *b) {
    return !a || !b ? a == b
                    : a->type == b->type && a->valuedouble == b->valuedouble &&
                          g_strcmp0(a->string, b->string) == 0 &&
                          g_strcmp0(a->valuestring, b->valuestring) == 0 &&
                          are_same(a->child, b->child) && are_same(a->next, b->next);
}

static void test_what_it_reads_is_what_cjson_reads(void **state) {
    (void)state;
    static const char damage[] = "[]{},:\"\\-+.e0 x";
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    size_t read = 0;
    for (int round = 0; round < 20000; round++) {
        g_autoptr(GString) text = g_string_new("{\"type\":\"Polygon\", \"coordinates\": ");
        append_value(random, text, round % 6);
        g_string_append_c(text, '}');
        size_t at = (size_t)random_between(random, 0, (int64_t)text->len - 1);
        if (round % 5 == 0)
            text->str[at] = damage[random_between(random, 0, sizeof damage - 2)];
        size_t length = round % 7 == 0 ? at + 1 : text->len;
        g_autofree char *exact = g_memdup2(text->str, length);
        g_autofree cJSON *plain = plain_geojson_parse((struct text){exact, length});
        cJSON *expected = cJSON_ParseWithLength(text->str, length);
        if (plain && !are_same(plain, expected))
            fail_msg("%.*s", (int)length, exact);
        read += plain != NULL;
        cJSON_Delete(expected);
    }
    assert_in_range(read, 8000, 16000);
}

static void test_short_coordinates_keep_their_stored_spelling(void **unused) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GString) written = g_string_new(NULL);
    (void)unused;
    for (int i = 0; i < 20000; i++) {
        int64_t most = powers_of_ten[g_rand_int_range(random, 0, 15)];
        double degrees = (double)random_between(random, -most, most) /
                         (double)powers_of_ten[g_rand_int_range(random, 0, 15)];
        struct position position = {degrees, -degrees};
        struct shape point = shape_of_position(&position);
        g_autofree char *expected = g_strdup_printf(
            "{\"type\":\"Point\",\"coordinates\":[%.15g,%.15g]}", degrees, -degrees);
        shape_write_geojson(g_string_truncate(written, 0), &point);
        assert_string_equal(written->str, expected);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_what_it_reads_is_what_cjson_reads),
        cmocka_unit_test(test_short_coordinates_keep_their_stored_spelling)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
