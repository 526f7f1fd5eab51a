/* The JSON-lines reader against simdjson, on valid and damaged lines. */
#include "formats/writers.h"
#include "json_peer.h"
#include "support.h"

#define PICK(random, choices) (choices)[g_rand_int_range(random, 0, G_N_ELEMENTS(choices))]

enum {
    LINES = 50 /* Read together, because the reader remembers the keys of the line before. */
};

/* No small damage turns these into the usual name of a core field. */
static const char *const keys[] = {
    "qqqq",
    "qqqq\\u0071",
    "qqqq_with_a_longer_name_1",
    "qqqq_with_a_longer_name_2",
    "qqqq\\\"é",
    "qqqq_with_a_name_that_is_too_long_for_the_reader_to_remember_at_all",
};
static const char *const scalars[] = {
    "0",
    "-0",
    "7",
    "-12.50",
    "0.001",
    "1e5",
    "2.5E-3",
    "-1e+2",
    "123456789012345678",
    "9223372036854775807",
    "0.1234567890123456789",
    "true",
    "false",
    "null",
    "\"\"",
    "\"1234567\"",
    "\"12345678\"",
    "\"a text with } and ,\"",
    "\"\\\"\\\\\\/\\b\\f\\n\\r\\t\"",
    "\"\\u0000\\u00e9\\uD83D\\uDE80\"",
    "\"é€🚀\x7f\"",
};
static const char *const spaces[] = {"", "", "", " ", "\t", " \r "};
static const char *const splinters[] = {
    "\"",
    "\\",
    ",",
    ":",
    "{",
    "}",
    "[",
    "]",
    " ",
    "0",
    "9",
    "-",
    "+",
    ".",
    "e",
    "E",
    "\\u",
    "\\ud800",
    "\\udc00",
    "null",
    "\t",
    "\f",
    "\x01",
    "\x80",
    "\xc0\xaf",
    "\xed\xa0\x80",
    "\xf4\x90\x80\x80",
    "\xe2\x82",
    "\"lon\":1,",
};

static void append_value(GString *line, GRand *random, int depth) {
    int kind = g_rand_int_range(random, 0, depth < 3 ? 8 : 6);
    if (kind < 6) {
        g_string_append(line, PICK(random, scalars));
        return;
    }
    g_string_append(line, kind == 6 ? "[" : "{");
    for (int left = g_rand_int_range(random, 0, 3); left > 0; left--) {
        if (kind == 7)
            g_string_append_printf(line, "\"%s\":", PICK(random, keys));
        append_value(g_string_append(line, PICK(random, spaces)), random, depth + 1);
        g_string_append(g_string_append(line, PICK(random, spaces)), left > 1 ? "," : "");
    }
    g_string_append(line, kind == 6 ? "]" : "}");
}

/* Lines of one `shape` have the same keys and spacing. */
static GString *random_line(GRand *random, guint32 shape) {
    const char *space = spaces[shape % G_N_ELEMENTS(spaces)];
    GString *line = g_string_new(space);
    g_string_append_printf(line, "{\"lon\":%s%.9f", space, g_rand_double_range(random, -180, 180));
    g_string_append_printf(line, ",%s\"lat\":%.3f", space, g_rand_double_range(random, -90, 90));
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (shape >> (8 + i) & 1) {
            g_string_append_printf(line, "%s,\"%s\"%s:", space, keys[i], space);
            append_value(line, random, 0);
        }
    g_string_append_printf(line, "%s}%s", space, space);
    return line;
}

static void damage(GString *line, GRand *random) {
    gssize at = g_rand_int_range(random, 0, (int)line->len);
    int kind = g_rand_int_range(random, 0, 10);
    if (kind < 6)
        g_string_erase(line, at, kind == 0 && at > 8 ? -1 : 1);
    if (kind == 9)
        g_string_insert_c(line, at, '\0');
    else if (kind > 2)
        g_string_insert(line, at, PICK(random, splinters));
}

/* The line as it is written back, or NULL if it was rejected. Every line takes one position. */
static GString *written_back(const struct batch *accepted, uint64_t position) {
    for (size_t row = 0; row < accepted->count; row++)
        if (accepted->positions[row] == position) {
            struct builder one;
            GString *written = g_string_new(NULL);
            builder_init(&one, PART_ALL, 1);
            builder_append(&one, accepted, NULL, row, 1);
            jsonl_write(written, &one.batch);
            builder_destroy(&one);
            return written;
        }
    return NULL;
}

/* Returns whether the line agrees. `loss` is why it was rejected, unless it was `written`. */
static bool agrees(enum peer_verdict verdict, const GString *line, const GString *written,
                   enum loss loss) {
    switch (verdict) {
    case PEER_INVALID:
        return !written && (loss == LOSS_MALFORMED || loss == LOSS_NOT_UTF8);
    case PEER_REPORT:
        return written && peer_finds_equal(line->str, line->len, written->str, written->len - 1);
    case PEER_NO_REPORT:
        /* We also know a coordinate by a name such as "lon " or "-lat". */
        return !written || !strstr(line->str, "\"lon\"") || !strstr(line->str, "\"lat\"");
    default:
        return true;
    }
}

static void free_line(void *line) {
    g_string_free(line, TRUE);
}

static void compare_one_block(GRand *random, size_t *verdict_counts) {
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(free_line);
    g_autoptr(GString) block = g_string_new(NULL);
    for (guint32 shape = 0; lines->len < LINES;) {
        shape = g_rand_int_range(random, 0, 5) ? shape : g_rand_int(random);
        GString *line = random_line(random, shape);
        for (int damages = g_rand_int_range(random, 0, 3); damages > 0; damages--)
            damage(line, random);
        g_ptr_array_add(lines, line);
        g_string_append_c(g_string_append_len(block, line->str, (gssize)line->len), '\n');
    }
    struct outcome outcome;
    outcome_init(&outcome, &jsonl_format, buffer_text(block));
    assert_int_equal(outcome.accepted.batch.count + outcome.losses->len, LINES);
    for (guint i = 0, rejected = 0; i < LINES; i++) {
        const GString *line = lines->pdata[i];
        g_autoptr(GString) written = written_back(&outcome.accepted.batch, i);
        enum loss loss =
            written ? LOSS_COUNT : g_array_index(outcome.losses, enum loss, rejected++);
        enum peer_verdict verdict = peer_judge(line->str, line->len);
        verdict_counts[verdict]++;
        if (!agrees(verdict, line, written, loss))
            fail_msg("%s\nsimdjson: verdict %d; ours: %s", line->str, verdict,
                     written ? written->str : loss_names[loss]);
    }
    outcome_destroy(&outcome);
}

static void test_verdicts_and_values_equal_simdjsons(void **state) {
    (void)state;
    enum {
        BLOCKS = 2000
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    size_t verdict_counts[PEER_HUGE_NUMBER + 1] = {0};
    for (int i = 0; i < BLOCKS; i++)
        compare_one_block(random, verdict_counts);
    assert_true(verdict_counts[PEER_REPORT] > BLOCKS * LINES / 4);
    assert_true(verdict_counts[PEER_INVALID] > BLOCKS * LINES / 4);
    assert_true(verdict_counts[PEER_HUGE_NUMBER] < BLOCKS * LINES / 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_verdicts_and_values_equal_simdjsons),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
