#include "formats/packed.h"
#include "formats/writers.h"
#include "support.h"

/* Every kind of value, as the writer spells it. */
static const char records[] =
    "{\"id\":\"a\",\"t\":\"1969-07-20T20:17:40.001Z\",\"lon\":-180,\"lat\":90,\"v\":1.50}\n"
    "{\"id\":null,\"t\":null,\"lon\":0.0000001,\"lat\":0,\"v\":1e999,\"end\":true}\n"
    "{\"id\":\"a rather long id\",\"t\":null,\"lon\":1,\"lat\":2,\"v\":{\"k\":[1,\"é\"]}}\n"
    "{\"id\":\"12345678\",\"t\":null,\"lon\":1,\"lat\":2,\"v\":\"é and more\",\"é\":\"é\"}\n"
    "{\"id\":\"b\",\"t\":null,\"lon\":1,\"lat\":2,\"v\":null,\"end\":false,\"é\":\"\"}\n";

static GString *pack(const char *lines, unsigned parts) {
    struct outcome outcome;
    GString *packed = g_string_new(NULL);
    outcome_init(&outcome, &jsonl_format, text_of(lines));
    packed_append(packed, &outcome.accepted.batch, parts);
    assert_int_equal(packed->len, packed_size(&outcome.accepted.batch, parts));
    outcome_destroy(&outcome);
    return packed;
}

/* The records of the bytes, as JSON lines. */
static GString *read_all(const struct format *format, struct text bytes, size_t *rejected) {
    struct outcome outcome;
    GString *lines = g_string_new(NULL);
    outcome_init(&outcome, format, bytes);
    jsonl_write(lines, &outcome.accepted.batch);
    *rejected = outcome.losses->len;
    outcome_destroy(&outcome);
    return lines;
}

static void test_every_kind_of_value_comes_back(void **state) {
    (void)state;
    static const unsigned parts[] = {PART_REPORT, PART_ALL};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        size_t rejected;
        g_autoptr(GString) packed = pack(records, parts[i]);
        g_autoptr(GString) lines = read_all(&packed_format, buffer_text(packed), &rejected);
        assert_string_equal(lines->str, records);
        assert_int_equal(rejected, 0);
    }
}

static void test_the_layout_is_as_documented(void **state) {
    (void)state;
    static const char expected[] = "\x89UPK\1\0\7\0\x60\0\0\0\1\0\0\0" /* 96 bytes, one row */
                                   "\1\0\0\0\2\0\0\0\0\0\0\0\0\0\0\0"  /* one field, no heap */
                                   "\1\0\0\0\xfe\xff\xff\xff"          /* the point */
                                   "\xe8\3\0\0\0\0\0\0"                /* the time */
                                   "\0\0\0\0\0\0\0\0"                  /* flags */
                                   "ab\0\0\0\0\0\0\x12\0\0\0\0\0\0\0"  /* the id */
                                   "v\0\0\0\0\0\0\0"                   /* names */
                                   "\x96\0\0\0\0\0\0\0\x22\0\0\0\0\0\0\0";
    g_autoptr(GString) packed =
        pack("{\"id\":\"ab\",\"t\":1,\"lon\":1e-7,\"lat\":-2e-7,\"v\":1.50}\n", PART_REPORT);
    assert_int_equal(packed->len, sizeof expected - 1);
    assert_memory_equal(packed->str, expected, packed->len);
}

static void test_a_batch_cut_short_is_rejected(void **state) {
    (void)state;
    g_autoptr(GString) packed = pack(records, PART_ALL);
    for (size_t length = 1; length < packed->len; length++) {
        size_t rejected;
        g_autoptr(GString) lines =
            read_all(&packed_format, (struct text){packed->str, length}, &rejected);
        assert_string_equal(lines->str, "");
        assert_int_equal(rejected, 1);
    }
}

static void test_what_survives_damage_is_still_valid(void **state) {
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GString) packed = pack(records, PART_ALL);
    size_t refusals = 0;
    for (int round = 0; round < 10000; round++) {
        g_autofree char *bytes = g_memdup2(packed->str, packed->len);
        for (int i = 0; i <= round % 3; i++) {
            int at = g_rand_int_range(random, 0, (int)packed->len);
            bytes[at] = (char)(round % 2 ? g_rand_int_range(random, 0, 56)
                                         : bytes[at] ^ 1 << g_rand_int_range(random, 0, 8));
        }
        size_t rejected;
        g_autoptr(GString) lines =
            read_all(&packed_format, (struct text){bytes, packed->len}, &rejected);
        refusals += rejected > 0;
        g_autoptr(GString) again = read_all(&jsonl_format, buffer_text(lines), &rejected);
        assert_int_equal(rejected, 0);
        assert_int_equal(again->len, lines->len);
    }
    assert_in_range(refusals, 1000, 9999);
}

/* Checkpoints and the event log can hold such values, as a plug-in's keyed state in Base64. */
static void test_a_value_may_be_larger_than_any_input(void **state) {
    (void)state;
    g_autofree char *text = g_strnfill(LIMIT_PACKED_BYTES + 1, 'x');
    struct column field = {"state", &(uint8_t){VALUE_TEXT}, &(uint64_t){strlen(text) << 32}};
    struct batch batch = {1, PART_FIELDS, .field_count = 1, .fields = &field,
                          .heap = text_of(text)};
    assert_true(packed_check_values(&batch, &(struct error){0}));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_kind_of_value_comes_back),
        cmocka_unit_test(test_the_layout_is_as_documented),
        cmocka_unit_test(test_a_batch_cut_short_is_rejected),
        cmocka_unit_test(test_what_survives_damage_is_still_valid),
        cmocka_unit_test(test_a_value_may_be_larger_than_any_input),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
