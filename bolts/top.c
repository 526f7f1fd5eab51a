/* Passes on the first few records in an order, of all or of each key. */
#include "bolts/common/memory_budget.h"
#include "bolts/top/leaders.h"
#include "core/hash.h"
#include "core/names.h"
#include "core/time.h"
#include "topology/component.h"

#define WINDOW_FIELD "window_end"

enum {
    PIECE_ROWS = 1
};

struct top_task {
    const struct top_config *config;
    struct task *task;
    struct field_watch *watch;
    size_t budget_bytes;
    struct leaders leaders;
    struct builder picked;

    /* For input that ends: the leaders go through this when memory is full, and at the end. */
    struct sort *sort;
    bool has_ended;
    struct key_table *last_keys; /* That have come out of it. */
    uint32_t last_key;
    int64_t last_place;

    int64_t earliest_ms; /* For windows: the least time of a row that is held. */
};

static bool prepare(void *pointer, struct error *error) {
    struct top_config *config = pointer;
    config->keys = names_new();
    if (config->by->len == 0)
        return error_set(error, ERROR_CONFIG, "\"by\" must name a field");
    if (!names_add_keys(config->keys, config->per, error))
        return false;
    for (guint i = 0; i < config->keys->len; i++)
        config->order.names[config->order.count++] = config->keys->pdata[i];
    return order_add(&config->order, config->by, true, error);
}

static void release(void *config) {
    g_ptr_array_unref(((struct top_config *)config)->keys);
}

static bool describe(const void *pointer, const struct inflow *inflow, struct traits *traits,
                     struct error *error) {
    const struct top_config *config = pointer;
    if (inflow->is_endless &&
        !((inflow->parts & PART_TRACK) && g_strv_contains(names_of(config->keys), WINDOW_FIELD)))
        return error_set(error, ERROR_CONFIG,
                         "its input does not end, so it must be the results of windows, with "
                         "\"" WINDOW_FIELD "\" among the fields of \"per\"");
    if (!order_describe(&config->order, inflow, traits, error))
        return false;
    traits->needs |= inflow->is_endless ? PART_TRACK : 0;
    traits->picks_rows = true;
    traits->sharing[0].keys = names_of(config->keys);
    traits->combiner = inflow->is_endless ? NULL : &top_combiner;
    return true;
}

static void *open_top(const void *pointer, struct task *task, struct error *error) {
    const struct top_config *config = pointer;
    const struct task_facts *facts = task_facts(task);
    struct top_task *self = g_new(struct top_task, 1);
    (void)error;
    *self = (struct top_task){config,
                              task,
                              field_watch_new(task, config->order.names),
                              memory_budget_share(config->memory_bytes, task),
                              .last_keys = key_table_new(config->keys->len, 0),
                              .earliest_ms = INT64_MAX};
    leaders_init(&self->leaders, config, facts);
    builder_init(&self->picked, facts->input_parts, 1);
    if (facts->inflow.is_endless)
        return self;
    /* The leaders and the sort each get half of what the combiners leave. */
    self->budget_bytes = (self->budget_bytes - self->budget_bytes / COMBINERS_SHARE) / 2;
    self->sort =
        sort_new_by(ordering_rule(self->leaders.ordering), facts->input_parts, self->budget_bytes);
    task_limit_time(task, TIME_NONE);
    return self;
}

static void close_top(void *state) {
    struct top_task *self = state;
    field_watch_free(self->watch);
    sort_free(self->sort);
    leaders_destroy(&self->leaders);
    builder_destroy(&self->picked);
    key_table_free(self->last_keys);
    g_free(self);
}

static const struct batch *pick(struct top_task *self, const struct batch *batch,
                                const uint32_t *rows, size_t count) {
    return builder_refill(&self->picked, batch, rows, 0, count);
}

static bool move_to_sort(struct top_task *self, struct error *error) {
    leaders_prune(&self->leaders);
    bool is_added = sort_add(self->sort, &self->leaders.rows.batch, error);
    leaders_clear(&self->leaders);
    return is_added;
}

static void hold(struct top_task *self, const struct batch *batch) {
    leaders_add(&self->leaders, batch);
    for (size_t row = 0; !self->sort && row < batch->count; row++)
        self->earliest_ms = MIN(self->earliest_ms, batch->times_ms[row]);
}

static bool consume(void *state, const struct batch *batch, struct error *error) {
    struct top_task *self = state;
    named_fields_see(self->config->order.names, self->watch, batch, "top");
    hold(self, batch);
    if (!leaders_outgrow(&self->leaders, self->budget_bytes))
        return true;
    return self->sort ? move_to_sort(self, error)
                      : memory_budget_refuse(self->config->memory_bytes, "its records", error);
}

/* A window's results have the time of its last millisecond, and come before stream time passes. */
static void advance(void *state, struct stream_time time) {
    struct top_task *self = state;
    if (self->earliest_ms >= time.now_ms)
        return;
    leaders_prune(&self->leaders);
    const struct batch *held = &self->leaders.rows.batch;
    g_autofree uint32_t *closed = g_new(uint32_t, held->count);
    g_autofree uint32_t *open = g_new(uint32_t, held->count);
    size_t closed_count = 0, open_count = 0;
    for (uint32_t row = 0; row < held->count; row++)
        if (held->times_ms[row] < time.now_ms)
            closed[closed_count++] = row;
        else
            open[open_count++] = row;
    task_emit(self->task, pick(self, held, closed, closed_count));
    const struct batch *rest = pick(self, held, open, open_count);
    leaders_clear(&self->leaders);
    self->earliest_ms = INT64_MAX;
    hold(self, rest);
}

/* A key may have gone to the sort several times, so its rows are counted again. */
static void emit_leading(struct top_task *self, const struct batch *sorted) {
    uint32_t numbers[BATCH_ROWS], rows[BATCH_ROWS];
    size_t count = 0;
    key_table_number(self->last_keys, sorted, names_of(self->config->keys), numbers);
    for (uint32_t row = 0; row < sorted->count; row++) {
        self->last_place = numbers[row] == self->last_key ? self->last_place + 1 : 1;
        self->last_key = numbers[row];
        rows[count] = row;
        count += self->last_place <= self->config->count;
    }
    task_emit(self->task, pick(self, sorted, rows, count));
    bool kept[BATCH_ROWS + 1] = {false};
    kept[self->last_key] = true;
    key_table_retain(self->last_keys, kept);
    self->last_key = 0;
}

static enum step produce(void *state, struct error *error) {
    struct top_task *self = state;
    const struct batch *sorted = NULL;
    bool is_ready;
    /* A run that is stopped leaves open windows to the next. */
    if (!self->sort) {
        if (!task_facts(self->task)->store_id)
            advance(self, (struct stream_time){INT64_MAX, INT64_MAX});
        return STEP_FINISHED;
    }
    enum step step = named_fields_settle(self->config->order.names, self->watch, self->task, error);
    if (step != STEP_FINISHED)
        return step;
    if ((!self->has_ended && !move_to_sort(self, error)) ||
        !sort_get_ready(self->sort, &is_ready, error) ||
        (is_ready && !sort_next(self->sort, &sorted, error)))
        return STEP_FAILED;
    self->has_ended = true;
    if (sorted)
        emit_leading(self, sorted);
    return sorted || !is_ready ? STEP_WORKED : STEP_FINISHED;
}

/* Its rows have positions of their own, so each task picks its keys' rows from all that is saved.
 */
static void save(void *state, struct snapshot *snapshot) {
    struct top_task *self = state;
    leaders_prune(&self->leaders);
    snapshot_add_batch(snapshot, PIECE_ROWS, REACH_EVERY_TASK, &self->leaders.rows.batch);
}

static bool restore(void *state, struct piece piece, struct error *error) {
    struct top_task *self = state;
    const struct task_facts *facts = task_facts(self->task);
    if (!piece.batch || piece.kind != PIECE_ROWS || (facts->input_parts & ~piece.batch->parts))
        return piece_refuse(piece, error);
    g_autofree uint64_t *hashes = g_new(uint64_t, piece.batch->count);
    g_autofree uint32_t *rows = g_new(uint32_t, piece.batch->count);
    size_t count = 0;
    hash_fields(piece.batch, names_of(self->config->keys), hashes);
    for (uint32_t row = 0; row < piece.batch->count; row++)
        if (key_group_owner(key_group(hashes[row]), facts->count) == facts->index)
            rows[count++] = row;
    hold(self, pick(self, piece.batch, rows, count));
    return true;
}

#define AT(member) .offset = offsetof(struct top_config, member)

static const struct option_spec options[] = {
    {"by", OPTION_TEXTS, AT(by), .placeholder = "FIELD", .required = true,
     .help = "The fields to rank by, each with the greatest first unless \"asc\" follows it."},
    {"count", OPTION_INTEGER, AT(count), .min = 1, .max = INT32_MAX, .placeholder = "N",
     .default_text = "10", .help = "How many records to pass on, for each key."},
    {"per", OPTION_TEXTS, AT(per), .placeholder = "FIELD",
     .help = "The fields of the key. For input that does not end, one must be " WINDOW_FIELD "."},
    {"memory", OPTION_GROUP, AT(memory_bytes), .group = memory_budget_options},
    {0},
};

const struct component top_bolt = {
    .name = "top",
    .summary = "Passes on the greatest or least records, of all or for each key or window.",
    .options = options,
    .config_size = sizeof(struct top_config),
    .prepare = prepare,
    .release = release,
    .describe = describe,
    .open = open_top,
    .close = close_top,
    .consume = consume,
    .advance = advance,
    .produce = produce,
    .snapshot = save,
    .restore = restore,
};
