/* Aggregates records by key, in tumbling, sliding or session windows of their own time. */
#include "bolts/common/memory_budget.h"
#include "bolts/common/named_fields.h"
#include "bolts/common/span.h"
#include "bolts/window/config.h"
#include "bolts/window/gate.h"
#include "bolts/window/results.h"
#include "bolts/window/spill.h"
#include "core/arithmetic.h"
#include "core/named_column.h"
#include "topology/component.h"

#include <inttypes.h>

/* Stored. */
enum {
    PIECE_CLOSED = 1, /* An int64_t, as in the gate. */
    PIECE_SLICES = 2, /* Partial records. */
};

struct window_task {
    const struct window_config *config;
    struct task *task;
    bool is_live, has_ended;
    size_t budget_bytes;
    struct field_watch *watch;
    struct gate gate;
    struct slices *slices;
    struct spill *spill; /* Once it is needed. */
    struct results *results;
    const struct batch *unjudged; /* Live records wait for the stream time that came with them. */
    size_t next_row;
    struct stream_time time;
    int64_t until_ms; /* How far windows are being closed. */
};

static bool complete_shape(struct window_shape *shape, struct error *error) {
    if (!shape->size_ms == !shape->gap_ms)
        return error_set(error, ERROR_CONFIG, "it needs either size or gap, but not both");
    if (shape->slide_ms > shape->size_ms)
        return error_set(error, ERROR_CONFIG, "a slide needs a size, and must be at most that");
    shape->slide_ms = shape->slide_ms ? shape->slide_ms : shape->size_ms;
    shape->pane_ms = shape->gap_ms ? shape->gap_ms
                                   : (int64_t)greatest_common_factor((uint64_t)shape->size_ms,
                                                                     (uint64_t)shape->slide_ms);
    return true;
}

static bool prepare(void *pointer, struct error *error) {
    struct window_config *config = pointer;
    struct window_plan *plan = &config->plan;
    config->keys = names_new();
    config->inputs = names_new();
    config->result_columns = names_new();
    if (!complete_shape(&plan->shape, error) || !names_add_keys(config->keys, config->by, error) ||
        !(plan->aggregates = aggregates_parse(config->aggregate_texts, error)))
        return false;
    plan->keys = names_of(config->keys);
    plan->key_count = config->keys->len;
    names_add(config->inputs, plan->keys);
    names_add(config->inputs, aggregates_inputs(plan->aggregates));
    return slices_check_keys(plan, error) &&
           results_list_columns(plan, config->result_columns, &config->result_fields, error);
}

static void release(void *pointer) {
    struct window_config *config = pointer;
    aggregates_free(config->plan.aggregates);
    g_ptr_array_unref(config->keys);
    g_ptr_array_unref(config->inputs);
    g_ptr_array_unref(config->result_columns);
}

static const char *identify(const struct window_plan *plan) {
    g_autofree char *keys = g_strjoinv(", ", (char **)plan->keys);
    g_autofree char *identity = g_strdup_printf(
        "%s by [%s] with size %" PRId64 ", slide %" PRId64 " and gap %" PRId64 " ms",
        aggregates_identity(plan->aggregates), keys, plan->shape.size_ms, plan->shape.slide_ms,
        plan->shape.gap_ms);
    return g_intern_string(identity);
}

static bool describe(const void *pointer, const struct inflow *inflow, struct traits *traits,
                     struct error *error) {
    const struct window_config *config = pointer;
    const struct window_plan *plan = &config->plan;
    if (!(inflow->parts & PART_TRACK))
        return error_set(error, ERROR_CONFIG, "its input must be records with a time");
    *traits =
        (struct traits){.needs = PART_TRACK | named_columns_parts(plan->keys, inflow->parts),
                        .needed_fields = names_of(config->inputs),
                        .gives = PART_TRACK | PART_FIELDS | PART_ORDER,
                        .sharing = {{plan->keys, .is_broadcast = gate_sees_all_keys(plan, inflow)}},
                        .combiner = inflow->is_endless ? NULL : &window_combiner,
                        .needs_order = true,
                        .holds_input = !inflow->is_endless,
                        .identity = identify(plan),
                        .fields = config->result_fields,
                        .plain_columns = names_of(config->result_columns),
                        .shared_bytes = field_watch_bytes(names_of(config->inputs))};
    return named_fields_describe(plan->keys, inflow, error) &&
           aggregates_describe(plan->aggregates, inflow, &traits->needs, error);
}

static void *open_window(const void *pointer, struct task *task, struct error *error) {
    const struct window_config *config = pointer;
    bool is_live = task_facts(task)->inflow.is_endless;
    size_t share_bytes = config->plan.key_count > 0
                             ? memory_budget_share(config->memory_bytes, task)
                             : config->memory_bytes;
    struct window_task *self = g_new(struct window_task, 1);
    (void)error;
    *self = (struct window_task){
        config, task, is_live,
        /* The rest is for the combiners, and for sorting what spills. */
        .budget_bytes = MAX(LEAST_SLICES_BYTES, is_live ? share_bytes : share_bytes / 8 * 5),
        .watch = field_watch_new(task, names_of(config->inputs)),
        .slices = slices_new(&config->plan),
        .results = results_new(&config->plan, config->result_fields, task),
        .time = {TIME_NONE, TIME_NONE}, .until_ms = LONG_AGO_MS};
    gate_init(&self->gate, &config->plan, config->lateness_ms, task);
    task_limit_time(task, TIME_NONE);
    return self;
}

static void close_window(void *state) {
    struct window_task *self = state;
    field_watch_free(self->watch);
    gate_destroy(&self->gate);
    slices_free(self->slices);
    spill_free(self->spill);
    results_free(self->results);
    g_free(self);
}

static bool spill_if_full(struct window_task *self, struct error *error) {
    if (slices_bytes(self->slices) <= self->budget_bytes)
        return true;
    if (!self->spill)
        self->spill = spill_new(&self->config->plan, self->budget_bytes / 5);
    return spill_take(self->spill, self->slices, error);
}

static void take_in(struct window_task *self, int64_t reported_ms) {
    const struct batch *taken =
        gate_admit(&self->gate, self->unjudged, reported_ms, &self->next_row);
    aggregates_report_unusable(self->config->plan.aggregates, taken, self->task);
    slices_add(self->slices, taken);
    if (self->next_row == self->unjudged->count)
        self->unjudged = NULL;
}

static bool consume(void *state, const struct batch *batch, struct error *error) {
    struct window_task *self = state;
    if (task_input_is_combined(self->task))
        return (slices_add_partials(self->slices, batch) ||
                error_set(error, ERROR_IO, "a task upstream sent damaged windows")) &&
               spill_if_full(self, error);
    named_fields_see(names_of(self->config->inputs), self->watch, batch, "window");
    self->unjudged = batch;
    self->next_row = 0;
    if (self->is_live)
        return true;
    take_in(self, TIME_NONE);
    return spill_if_full(self, error);
}

static void advance(void *state, struct stream_time time) {
    ((struct window_task *)state)->time = time;
}

/* Closing windows and taking in records alternate, so that a straggler finds closed those that it
 * has missed. */
static enum step catch_up(void *state, struct error *error) {
    struct window_task *self = state;
    if (!self->is_live)
        return STEP_FINISHED;
    if (!self->unjudged)
        gate_advance(&self->gate, self->time.now_ms);
    /* Sessions end at any moment, and each look at them passes over all the keys. */
    int64_t gap_ms = self->config->plan.shape.gap_ms;
    self->until_ms = floor_to_multiple(self->gate.closed_ms, CLAMP(gap_ms, 1, SECOND_MS));
    if (results_emit(self->results, self->slices, self->until_ms))
        return STEP_WORKED;
    if (self->unjudged) {
        take_in(self, self->time.reported_ms);
        return STEP_WORKED;
    }
    if (self->until_ms > TIME_MIN_MS)
        task_limit_time(self->task, self->until_ms);
    return slices_bytes(self->slices) <= self->budget_bytes ||
                   memory_budget_refuse(self->config->memory_bytes, "its open windows", error)
               ? STEP_FINISHED
               : STEP_FAILED;
}

static enum step produce(void *state, struct error *error) {
    struct window_task *self = state;
    /* A run that is stopped leaves its open windows to the next, if that can find them. */
    if (self->is_live && task_facts(self->task)->store_id)
        return STEP_FINISHED;
    if (!self->has_ended) {
        enum step step = self->is_live ? STEP_FINISHED
                                       : named_fields_settle(names_of(self->config->inputs),
                                                             self->watch, self->task, error);
        if (step != STEP_FINISHED)
            return step;
        self->has_ended = true;
        self->until_ms = self->spill ? LONG_AGO_MS : FAR_AHEAD_MS;
        if (self->spill && !spill_take(self->spill, self->slices, error))
            return STEP_FAILED;
    }
    if (results_emit(self->results, self->slices, self->until_ms))
        return STEP_WORKED;
    return self->spill ? spill_give_back(self->spill, self->slices, &self->until_ms, error)
                       : STEP_FINISHED;
}

static void save(void *state, struct snapshot *snapshot) {
    const struct window_task *self = state;
    struct builder partials;
    snapshot_add_bytes(snapshot, PIECE_CLOSED, REACH_EVERY_TASK, BYTES_OF(self->gate.closed_ms));
    slices_init_partials(&self->config->plan, &partials);
    for (size_t next = 0; slices_write_partials(self->slices, &next, &partials);)
        snapshot_add_batch(snapshot, PIECE_SLICES, REACH_BY_HASH, &partials.batch);
    builder_destroy(&partials);
}

static bool restore(void *state, struct piece piece, struct error *error) {
    struct window_task *self = state;
    int64_t closed_ms;
    if (piece.kind != PIECE_CLOSED)
        return (piece.kind == PIECE_SLICES && piece.reach == REACH_BY_HASH &&
                slices_add_partials(self->slices, piece.batch)) ||
               piece_refuse(piece, error);
    if (!piece_copy(piece, &closed_ms, sizeof closed_ms, error))
        return false;
    self->gate.closed_ms = MAX(self->gate.closed_ms, closed_ms);
    return closed_ms <= FAR_AHEAD_MS || piece_refuse(piece, error);
}

#define AT(member) .offset = offsetof(struct window_config, member)

static const struct option_spec options[] = {
    {"size", OPTION_CUSTOM, AT(plan.shape.size_ms), .parse = span_parse, .placeholder = "SPAN",
     .help = "How long each window is, in seconds or such as 10m."},
    {"slide", OPTION_CUSTOM, AT(plan.shape.slide_ms), .parse = span_parse, .placeholder = "SPAN",
     .help = "How often a window starts. By default, when the last one ends."},
    {"gap", OPTION_CUSTOM, AT(plan.shape.gap_ms), .parse = span_parse, .placeholder = "SPAN",
     .help = "In place of a size: sessions, which end when a key has no record for so long."},
    {"by", OPTION_TEXTS, AT(by), .placeholder = "FIELD",
     .help = "The fields of the key. With none, all records share their windows."},
    {"aggregate", OPTION_TEXTS, AT(aggregate_texts), .placeholder = "NAME=FUNCTION(FIELD)",
     .help = "What to work out for each window, as in reduce."},
    {"lateness", OPTION_CUSTOM, AT(lateness_ms), .parse = span_or_zero_parse, .placeholder = "SPAN",
     .default_text = "10",
     .help = "For input that does not end: how long a window stays open after its end."},
    {"memory", OPTION_GROUP, AT(memory_bytes), .group = memory_budget_options},
    {0},
};

const struct component window_bolt = {
    .name = "window",
    .summary = "Aggregates records by key in tumbling, sliding or session windows of their own "
               "time. Those that come too late go to its output \"late\".",
    .options = options,
    .config_size = sizeof(struct window_config),
    .aside = "late",
    .prepare = prepare,
    .release = release,
    .describe = describe,
    .open = open_window,
    .close = close_window,
    .consume = consume,
    .advance = advance,
    .catch_up = catch_up,
    .produce = produce,
    .snapshot = save,
    .restore = restore,
};
