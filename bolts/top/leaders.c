#include "bolts/top/leaders.h"

enum {
    RANKING_ROW_BYTES = 64,
    LEAST_BUDGET_BYTES = 64 << 10,
    MOST_BUDGET_BYTES = 2000 << 20, /* A batch's heap has 32-bit offsets. */
};

void leaders_init(struct leaders *leaders, const struct top_config *config,
                  const struct task_facts *facts) {
    *leaders = (struct leaders){config, ordering_new(&config->order, &facts->inflow),
                                .keys = key_table_new(config->keys->len, 0),
                                .cuts = g_array_new(FALSE, FALSE, sizeof(uint64_t))};
    builder_init(&leaders->rows, facts->input_parts, 1);
    builder_init(&leaders->spare, facts->input_parts, 1);
}

void leaders_destroy(struct leaders *leaders) {
    ordering_free(leaders->ordering);
    builder_destroy(&leaders->rows);
    builder_destroy(&leaders->spare);
    key_table_free(leaders->keys);
    g_array_unref(leaders->cuts);
}

void leaders_clear(struct leaders *leaders) {
    builder_recycle(&leaders->rows);
    key_table_clear(leaders->keys);
    g_array_set_size(leaders->cuts, 0);
    leaders->pruned_count = 0;
}

/* Writes each row's key number and order key, and returns the cuts. */
static uint64_t *place_rows(struct leaders *leaders, const struct batch *batch, uint32_t *numbers,
                            uint64_t *order_keys) {
    const GPtrArray *keys = leaders->config->keys;
    key_table_number(leaders->keys, batch, names_of(keys), numbers);
    ordering_keys(leaders->ordering, batch, keys->len, order_keys);
    while (leaders->cuts->len < key_table_count(leaders->keys))
        g_array_append_vals(leaders->cuts, &(uint64_t){UINT64_MAX}, 1);
    return (void *)leaders->cuts->data;
}

void leaders_prune(struct leaders *leaders) {
    const struct batch *batch = &leaders->rows.batch;
    size_t count = batch->count, kept_count = 0;
    if (count == leaders->pruned_count)
        return;
    g_autofree struct pair *ranks = g_new(struct pair, count);
    g_autofree uint32_t *numbers = g_new(uint32_t, count), *kept = g_new(uint32_t, count);
    g_autofree uint64_t *order_keys = g_new(uint64_t, count);
    uint64_t *cuts = place_rows(leaders, batch, numbers, order_keys);
    struct sort_rule rule = ordering_rule(leaders->ordering);
    for (size_t row = 0; row < count; row++)
        ranks[row].value = (int64_t)row;
    rule.rank(rule.context, batch, ranks);
    for (size_t i = 0, place = 0; i < count; i++) {
        uint32_t row = (uint32_t)ranks[i].value;
        place = i > 0 && numbers[row] == numbers[ranks[i - 1].value] ? place + 1 : 1;
        if (place <= (size_t)leaders->config->count)
            kept[kept_count++] = row;
        if (place == (size_t)leaders->config->count)
            cuts[numbers[row]] = order_keys[row];
    }
    struct builder old = leaders->rows;
    builder_refill(&leaders->spare, batch, kept, 0, kept_count);
    leaders->rows = leaders->spare;
    leaders->spare = old;
    leaders->pruned_count = kept_count;
}

void leaders_add(struct leaders *leaders, const struct batch *batch) {
    g_autofree uint32_t *numbers = g_new(uint32_t, batch->count);
    g_autofree uint32_t *rows = g_new(uint32_t, batch->count);
    g_autofree uint64_t *order_keys = g_new(uint64_t, batch->count);
    const uint64_t *cuts = place_rows(leaders, batch, numbers, order_keys);
    size_t count = 0;
    for (uint32_t row = 0; row < batch->count; row++) {
        rows[count] = row;
        count += order_keys[row] <= cuts[numbers[row]];
    }
    builder_append(&leaders->rows, batch, rows, 0, count);
    if (leaders->rows.batch.count >= 2 * leaders->pruned_count + BATCH_ROWS)
        leaders_prune(leaders);
}

/* Pruning copies the rows, and ranks them. */
static size_t bytes_needed(const struct leaders *leaders) {
    return 2 * builder_bytes(&leaders->rows) + RANKING_ROW_BYTES * leaders->rows.batch.count +
           key_table_bytes(leaders->keys);
}

bool leaders_outgrow(struct leaders *leaders, size_t budget_bytes) {
    budget_bytes = CLAMP(budget_bytes, LEAST_BUDGET_BYTES, MOST_BUDGET_BYTES);
    if (bytes_needed(leaders) <= budget_bytes)
        return false;
    leaders_prune(leaders);
    /* With less room than this, it would be pruning all the time. */
    return bytes_needed(leaders) > budget_bytes / 4 * 3;
}
