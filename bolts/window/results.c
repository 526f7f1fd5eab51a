#include "bolts/window/results.h"

#include "bolts/common/table.h"
#include "core/hash.h"
#include "core/names.h"

enum {
    RESULT_START,
    RESULT_END,
    RESULT_KEYS,
    REMEMBERED_BITS = 10,
};

/* Many results of a batch have the same start or end, and so can share its text. */
struct spelled_time {
    int64_t time_ms;
    uint64_t cell; /* Zero for none. */
};

struct results {
    const struct window_plan *plan;
    struct task *task;
    size_t id_key; /* The key that is the id, or else the number of keys. */
    struct builder table;
    struct spelled_time times[1 << REMEMBERED_BITS];
};

bool results_list_columns(const struct window_plan *plan, GPtrArray *names,
                          const char *const **fields, struct error *error) {
    static const char *const own[] = {"id", "t", "window_start", "window_end", NULL};
    const char *const *lists[] = {own, plan->keys, aggregates_names(plan->aggregates)};
    bool has_id_key = false;
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        for (const char *const *name = lists[i]; *name; name++)
            if (lists[i] == plan->keys && !has_id_key && strcmp(*name, "id") == 0)
                has_id_key = true;
            else if (!names_add_one(names, *name))
                return error_set(error, ERROR_CONFIG,
                                 "its results would have two fields called \"%.60s\"", *name);
    g_ptr_array_remove_range(names, 0, !has_id_key);
    *fields = names_of(names) + 1 + has_id_key;
    return true;
}

struct results *results_new(const struct window_plan *plan, const char *const *fields,
                            struct task *task) {
    struct results *results = g_new0(struct results, 1);
    results->plan = plan;
    results->task = task;
    while (results->id_key < plan->key_count && strcmp(plan->keys[results->id_key], "id") != 0)
        results->id_key++;
    table_init(&results->table,
               PART_TRACK | PART_FIELDS | (task_facts(task)->output_parts & PART_ORDER), fields);
    return results;
}

void results_free(struct results *results) {
    builder_destroy(&results->table);
    g_free(results);
}

static int64_t within_calendar(int64_t time_ms) {
    return CLAMP(time_ms, TIME_MIN_MS, TIME_MAX_MS);
}

static void set_time(struct results *results, size_t field, int64_t time_ms) {
    struct batch *batch = &results->table.batch;
    struct column *column = &batch->fields[field];
    struct spelled_time *known =
        &results->times[hash_word((uint64_t)time_ms) >> (64 - REMEMBERED_BITS)];
    if (!known->cell || known->time_ms != time_ms) {
        table_set(&results->table, field, value_instant(within_calendar(time_ms)));
        *known = (struct spelled_time){time_ms, column->cells[batch->count]};
    }
    column->tags[batch->count] = VALUE_TEXT;
    column->cells[batch->count] = known->cell;
}

/* An id is text, though a field of that name need not be. */
static void set_id(struct builder *table, struct value id) {
    char digits[DECIMAL_TEXT_BYTES] = "";
    if (value_is_decimal(&id))
        id.text = value_spell_decimal(&id, digits);
    else if (id.tag == VALUE_BOOLEAN)
        id.text = text_between(digits, g_stpcpy(digits, id.number ? "true" : "false"));
    id.tag = value_is_missing(&id) ? VALUE_ABSENT : VALUE_TEXT;
    builder_set(table, &table->batch.ids, &id);
}

static void add_result(struct results *results, const struct closed_window *window) {
    struct builder *table = &results->table;
    struct batch *batch = &table->batch;
    size_t field = RESULT_KEYS;
    batch->times_ms[batch->count] = within_calendar(window->end_ms - 1);
    batch->flags[batch->count] = 0;
    set_time(results, RESULT_START, window->start_ms);
    set_time(results, RESULT_END, window->end_ms);
    for (size_t key = 0; key < results->plan->key_count; key++) {
        struct value value = key_table_value(window->keys, window->key, key);
        if (key == results->id_key)
            set_id(table, value);
        else
            builder_set(table, &batch->fields[field++], &value);
    }
    aggregate_states_write(window->states, window->group, table, field);
    batch->count++;
}

bool results_emit(struct results *results, struct slices *slices, int64_t until_ms) {
    struct batch *batch = &results->table.batch;
    struct closed_window window;
    bool has_more;
    while ((has_more = slices_close_next(slices, until_ms, &window))) {
        add_result(results, &window);
        if (table_is_full(&results->table))
            break;
    }
    if (batch->count == 0)
        return false;
    /* Results of one time are in no order, but ties between them must break alike in every run. */
    if (batch->parts & PART_ORDER) {
        hash_fields(batch, results->plan->keys, batch->positions);
        memset(batch->sources, 0, batch->count);
    }
    table_emit(&results->table, results->task);
    memset(results->times, 0, sizeof results->times);
    return has_more;
}
