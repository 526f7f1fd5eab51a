#include "formats/number_scan.h"
#include "support.h"

/* Reads a CSV cell. */
static bool read_time(const char *cell, struct read_options options, int64_t *time_ms) {
    g_autofree char *copy = padded_copy(text_of(cell));
    struct time_reader reader;
    struct value value;
    options.timezone = zone_name_of(options.timezone ? options.timezone : "UTC");
    time_reader_init(&reader, &options);
    value_from_untyped(text_of(copy), '.', &value);
    bool is_read = time_read(&reader, &value, time_ms);
    time_reader_destroy(&reader);
    return is_read;
}

static void assert_agrees_with_glib(int64_t time_ms) {
    int milliseconds = (int)((time_ms % SECOND_MS + SECOND_MS) % SECOND_MS);
    g_autoptr(GDateTime) date = g_date_time_new_from_unix_utc((time_ms - milliseconds) / SECOND_MS);
    g_autofree char *middle = g_date_time_format(date, "%m-%dT%H:%M:%S");
    g_autofree char *fraction = milliseconds ? g_strdup_printf(".%03d", milliseconds) : NULL;
    g_autofree char *expected =
        g_strdup_printf("%04d-%s%sZ", g_date_time_get_year(date), middle, fraction ? fraction : "");
    char written[TIME_TEXT_BYTES + 1];
    int64_t read_ms;
    *time_write(written, time_ms) = '\0';
    assert_string_equal(written, expected);
    assert_true(read_time(expected, (struct read_options){0}, &read_ms));
    assert_int_equal(read_ms, time_ms);
}

static void test_times_agree_with_glib(void **state) {
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    /* GLib starts at the year 1. The calendar repeats after 400 years, which these steps divide
     * unevenly, so they meet every day of it. */
    for (int64_t day_ms = TIME_MIN_MS + INT64_C(366) * DAY_MS; day_ms < TIME_MAX_MS;
         day_ms += INT64_C(13) * DAY_MS) {
        const int64_t of_day_ms[] = {0, DAY_MS - 1, random_between(random, 0, DAY_MS - 1)};
        assert_agrees_with_glib(day_ms + of_day_ms[g_rand_int_range(random, 0, 3)]);
    }
    assert_agrees_with_glib(-1);
    assert_agrees_with_glib(TIME_MAX_MS);
}

static void test_spellings(void **state) {
    (void)state;
    static const struct {
        const char *cell, *utc; /* NULL if the cell is no time. */
        struct read_options options;
    } cases[] = {
        {"1631016000", "2021-09-07T12:00:00Z"},
        {"1631016000.25", "2021-09-07T12:00:00.250Z"},
        {"1631016000250", "2021-09-07T12:00:00.250Z"},
        {"1.631016e+9", "2021-09-07T12:00:00Z"},
        {"99999999999", "5138-11-16T09:46:39Z"},
        {"100000000000", "1973-03-03T09:46:40Z"},
        {"-1.5", "1969-12-31T23:59:58.500Z"},
        {"1500", "1970-01-01T00:00:01.500Z", {.time_unit = TIME_UNIT_MS}},
        {"-1", "1969-12-31T23:59:59.999Z", {.time_unit = TIME_UNIT_US}},
        {"1631016000250999999", "2021-09-07T12:00:00.250Z", {.time_unit = TIME_UNIT_NS}},
        {"2021-09-07", "2021-09-07T00:00:00Z"},
        {"2021-09-07T14:00:00.25+02:00", "2021-09-07T12:00:00.250Z"},
        {"2021-09-07 08:30:00-0330", "2021-09-07T12:00:00Z"},
        {"2021-09-07 14:00:00+02", "2021-09-07T12:00:00Z"},
        {"2021-09-07 12:00:00 UTC", "2021-09-07T12:00:00Z"},
        {" 2021/09/07 12:00 ", "2021-09-07T12:00:00Z"},
        {"20210907T120000Z", "2021-09-07T12:00:00Z"},
        {"2021-09-07T24:00:00Z", "2021-09-08T00:00:00Z"},
        {"1901-12-13T20:45:52.2073437Z", "1901-12-13T20:45:52.207Z"},
        {"0000-01-01T00:00:00Z", "0000-01-01T00:00:00Z"},
        {"0000-02-29T00:00:00Z", "0000-02-29T00:00:00Z"},
        {"7.9.2021 12:00", "2021-09-07T12:00:00Z"},
        {"Sep 7, 2021 12:00 PM", "2021-09-07T12:00:00Z"},
        {"7 September 2021 12:05 am", "2021-09-07T00:05:00Z"},
        {"20/03/2021 00:22", "2021-03-20T00:22:00Z"},
        {"03/20/2021 00:22", "2021-03-20T00:22:00Z"},
        {"07/09/2021", "2021-09-07T00:00:00Z", {.date_order = DATE_ORDER_DMY}},
        {"07/09/21", "2021-07-09T00:00:00Z", {.date_order = DATE_ORDER_MDY}},
        {"2021-07-01 14:00", "2021-07-01T12:00:00Z", {.timezone = "Europe/Zurich"}},
        {"2021-03-28 01:59", "2021-03-28T00:59:00Z", {.timezone = "Europe/Zurich"}},
        {"2021-03-28 03:00", "2021-03-28T01:00:00Z", {.timezone = "Europe/Zurich"}},
        {"2021-07-01 12:00Z", "2021-07-01T12:00:00Z", {.timezone = "Europe/Zurich"}},
        {"1631016000", "2021-09-07T12:00:00Z", {.timezone = "Europe/Zurich"}},
        {"2021-03-28 02:30", "2021-03-28T01:30:00Z", {.timezone = "Europe/Zurich"}},
        {"2021-07-01 14:00", "2021-07-01T12:00:00Z", {.timezone = "UTC+2"}},
        {"2021-07-01 08:30", "2021-07-01T12:00:00Z", {.timezone = "gmt-03:30"}},
        {"2021-07-01 10:00", "2021-07-01T12:00:00Z", {.timezone = "Etc/GMT+2"}},
        {"20210701140000", "2021-07-01T12:00:00Z", {.timezone = "Europe/Zurich"}},
        {"20210907", "2021-09-07T00:00:00Z", {.time_unit = TIME_UNIT_DATE}},
        {"2021090712", "2021-09-07T12:00:00Z", {.time_unit = TIME_UNIT_DATE}},
        {"202109071230", "2021-09-07T12:30:00Z", {.time_unit = TIME_UNIT_DATE}},
        {"1631016000", NULL, {.time_unit = TIME_UNIT_DATE}},
        {"07/09/2021"},
        {"20/03/2021", NULL, {.date_order = DATE_ORDER_MDY}},
        {"1900-02-29"},
        {"2021-13-01"},
        {"2021-09-00"},
        {"2021-09"},
        {"2021-09-07T24:00:01Z"},
        {"2021-09-07T12:60:00Z"},
        {"2021-09-07T12:00:00+25:00"},
        {"2021-09-07 13:00 PM"},
        {"2021-09-07 12:00 CEST"},
        {"0000-01-01T00:00:00+01:00"},
        {"253402300800000"},
        {"-999999999999999999", NULL, {.time_unit = TIME_UNIT_S}},
        {"1e999"},
        {"12:00:00"},
        {"true"},
        {"-"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        char written[TIME_TEXT_BYTES + 1];
        int64_t time_ms;
        const char *utc = NULL;
        if (read_time(cases[i].cell, cases[i].options, &time_ms)) {
            *time_write(written, time_ms) = '\0';
            utc = written;
        }
        if (g_strcmp0(utc, cases[i].utc) != 0)
            fail_msg("%s: %s", cases[i].cell, utc ? utc : "refused");
    }
}

static void test_a_sign_after_another_zone_is_refused(void **state) {
    (void)state;
    assert_null(zone_name_of("CET+1"));
    assert_non_null(zone_name_of("CET-1CEST,M3.5.0,M10.5.0/3"));
}

static void test_the_hour_that_clocks_show_twice(void **state) {
    (void)state;
    /* In minutes of the day on which Zurich's clocks go from 180 to 120, at 60 in UTC. */
    static const struct {
        const char *name;
        int shown[5], utc[5];
        bool is_live;
    } cases[] = {
        {"in order", {110, 130, 175, 125, 185}, {-10, 10, 55, 65, 125}},
        {"starting within it", {170, 179, 120, 179, 121}, {50, 59, 60, 59, 61}},
        {"newest first", {185, 165, 140, 121, 175}, {125, 105, 80, 61, 55}},
        {"live and seldom", {130, 175, 160, 165, 200}, {10, 55, 100, 105, 140}, true},
    };
    int64_t day_ms, arrival_ms;
    assert_true(time_from_date(2021, 10, 31, &day_ms));
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct local_time local;
        local_time_init(&local, "Europe/Zurich");
        local.arrival_ms = &arrival_ms;
        for (size_t j = 0; j < G_N_ELEMENTS(cases[i].shown); j++) {
            int64_t utc_ms = day_ms + (int64_t)cases[i].utc[j] * MINUTE_MS;
            arrival_ms = cases[i].is_live ? utc_ms + SECOND_MS : TIME_NONE;
            if (local_time_to_utc(&local, day_ms + (int64_t)cases[i].shown[j] * MINUTE_MS) !=
                utc_ms)
                fail_msg("%s: time %zu", cases[i].name, j);
        }
        local_time_destroy(&local);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_times_agree_with_glib),
        cmocka_unit_test(test_spellings),
        cmocka_unit_test(test_a_sign_after_another_zone_is_refused),
        cmocka_unit_test(test_the_hour_that_clocks_show_twice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
