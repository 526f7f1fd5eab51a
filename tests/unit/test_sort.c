#include "core/pairs.h"
#include "store/sort.h"
#include "support.h"

#include <stdlib.h>

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_pairs(const void *left, const void *right) {
    const struct pair *a = left, *b = right;
    return a->key != b->key ? COMPARE(a->key, b->key) : COMPARE(a->value, b->value);
}

static void test_pairs_sort_is_stable_whichever_bits_differ(void **state) {
    (void)state;
    static const uint64_t masks[] = {0,         1, 0x7ff, 0xc00, 0x8000000000000001, 0xff0000ff00,
                                     UINT64_MAX};
    static const size_t counts[] = {0, 1, 2, 3, 100, 20000};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t i = 0; i < G_N_ELEMENTS(masks) * G_N_ELEMENTS(counts); i++) {
        size_t count = counts[i / G_N_ELEMENTS(masks)];
        uint64_t common = random_word(random), mask = masks[i % G_N_ELEMENTS(masks)];
        g_autofree struct pair *pairs = g_new0(struct pair, count + 1);
        for (size_t j = 0; j < count; j++)
            pairs[j] = (struct pair){common ^ (random_word(random) & mask), (int64_t)j};
        g_autofree struct pair *expected = g_memdup2(pairs, (count + 1) * sizeof *pairs);
        qsort(expected, count, sizeof *pairs, compare_pairs);
        pairs_sort(pairs, count);
        assert_memory_equal(pairs, expected, (count + 1) * sizeof *pairs);
    }
}

static void test_totals_leave_out_zeros(void **state) {
    (void)state;
    static const struct pair parts[] = {{9, 1}, {1, 2}, {5, 3}, {9, -1}, {1, -2}, {5, 4}, {3, -1}};
    static const struct pair totals[] = {{3, -1}, {5, 7}};
    g_autoptr(GArray) pairs = g_array_append_vals(pairs_new(), parts, G_N_ELEMENTS(parts));
    pairs_total(pairs);
    assert_int_equal(pairs->len, G_N_ELEMENTS(totals));
    assert_memory_equal(pairs->data, totals, sizeof totals);
}

static void test_totals_of_two_ordered_runs(void **state) {
    (void)state;
    static const struct pair parts[] = {{1, 1}, {4, 2},  {4, 3}, {6, 4}, {0, 5},
                                        {4, 6}, {6, -4}, {8, 7}, {8, 1}};
    static const struct pair totals[] = {{0, 5}, {1, 1}, {4, 11}, {8, 8}};
    g_autoptr(GArray) pairs = g_array_append_vals(pairs_new(), parts, G_N_ELEMENTS(parts));
    pairs_total(pairs);
    assert_int_equal(pairs->len, G_N_ELEMENTS(totals));
    assert_memory_equal(pairs->data, totals, sizeof totals);
}

struct row {
    int64_t time_ms;
    uint64_t position;
    uint8_t source;
    int32_t number;
};

static int compare_rows(const void *left, const void *right) {
    const struct row *a = left, *b = right;
    return a->time_ms != b->time_ms ? COMPARE(a->time_ms, b->time_ms)
           : a->source != b->source ? COMPARE(a->source, b->source)
                                    : COMPARE(a->position, b->position);
}

/* Each row has one of a few fields, whose text is long enough to fill runs quickly. */
static const char *const field_names[] = {"a", "b", "c"};

static const char *field_of(const struct row *row) {
    return field_names[row->number / 5000 % G_N_ELEMENTS(field_names)];
}

static char *text_for(const struct row *row) {
    return g_strdup_printf("%0*d", row->number % 400, row->number);
}

/* Ids are short or long, and many rows share one. */
static char *id_for(const struct row *row) {
    return g_strdup_printf("%0*d", row->number % 14, row->number % 100);
}

static int compare_ids_and_rows(const void *left, const void *right) {
    g_autofree char *a = id_for(left), *b = id_for(right);
    return strcmp(a, b) != 0 ? strcmp(a, b) : compare_rows(left, right);
}

static void add_rows(struct sort *sort, const struct row *rows, size_t count) {
    struct builder builder;
    struct batch *batch = &builder.batch;
    struct error error;
    builder_init(&builder, PART_ALL, count);
    for (size_t i = 0; i < count; i++, batch->count++) {
        g_autofree char *text = text_for(&rows[i]), *id = id_for(&rows[i]);
        size_t field = builder_field(&builder, field_of(&rows[i]));
        batch->points[i] = (struct point){rows[i].number, 0};
        batch->times_ms[i] = rows[i].time_ms;
        batch->positions[i] = rows[i].position;
        batch->sources[i] = rows[i].source;
        batch->flags[i] = 0;
        set_text(&builder, &batch->ids, id);
        set_text(&builder, &batch->fields[field], text);
    }
    assert_true(sort_add(sort, batch, &error));
    builder_destroy(&builder);
}

static void assert_text(struct value value, const char *expected) {
    assert_true(value.tag == VALUE_TEXT && value.text.bytes &&
                text_equal(value.text, text_of(expected)));
}

static void assert_holds(const struct batch *batch, size_t index, const struct row *row) {
    g_autofree char *text = text_for(row), *id = id_for(row);
    const struct column *field = batch_field(batch, field_of(row));
    assert_int_equal(batch->points[index].lon_e7, row->number);
    assert_int_equal(batch->times_ms[index], row->time_ms);
    assert_text(column_value(batch, &batch->ids, index), id);
    assert_text(field ? column_value(batch, field, index) : (struct value){0}, text);
}

static void assert_sorts(enum sort_order order, size_t count, int64_t spread_ms, int step_ms) {
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    g_autofree struct row *rows = g_new(struct row, count + 1);
    for (size_t i = 0; i < count; i++) {
        rows[i] = (struct row){.position = random_word(random), .number = (int32_t)i};
        rows[i].source = (uint8_t)g_rand_int_range(random, 0, 3);
        rows[i].time_ms =
            i % 1000 == 999 ? TIME_NONE
                            : (int64_t)i * step_ms + random_between(random, -spread_ms, spread_ms);
    }
    struct sort *sort = sort_new(order, PART_ALL);
    for (size_t first = 0; first < count; first += BATCH_ROWS)
        add_rows(sort, rows + first, MIN(BATCH_ROWS, count - first));
    if (order != SORT_AS_ADDED)
        qsort(rows, count, sizeof *rows, order == SORT_BY_ID ? compare_ids_and_rows : compare_rows);

    size_t seen = 0;
    struct error error;
    const struct batch *batch;
    do {
        assert_true(sort_next(sort, &batch, &error));
        for (size_t i = 0; batch && i < batch->count; i++) {
            assert_true(seen < count);
            assert_holds(batch, i, &rows[seen++]);
        }
    } while (batch);
    assert_int_equal(seen, count);
    sort_free(sort);
}

static void test_records_come_back_in_order(void **state) {
    (void)state;
    /* 150,000 of these rows take 40 MB, which is several runs. */
    static const struct {
        size_t count;
        int64_t spread_ms;
        int step_ms;
        enum sort_order order;
    } cases[] = {
        {0, 0, 0, SORT_BY_TIME},        {1, 0, 0, SORT_BY_TIME},
        {150000, 50, 0, SORT_BY_TIME},  {150000, TIME_MAX_MS / 8, 0, SORT_BY_TIME},
        {150000, 0, -1, SORT_BY_TIME},  {0, 0, 0, SORT_AS_ADDED},
        {150000, 50, 0, SORT_AS_ADDED}, {0, 0, 0, SORT_BY_ID},
        {150000, 50, 0, SORT_BY_ID},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_sorts(cases[i].order, cases[i].count, cases[i].spread_ms, cases[i].step_ms);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_pairs_sort_is_stable_whichever_bits_differ),
        cmocka_unit_test(test_totals_leave_out_zeros),
        cmocka_unit_test(test_totals_of_two_ordered_runs),
        cmocka_unit_test(test_records_come_back_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
