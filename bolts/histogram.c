/* Counts the reports in each step of time. */
#include "bolts/histogram.h"

#include "bolts/common/table.h"
#include "core/arithmetic.h"
#include "core/pairs.h"
#include "core/tally.h"
#include "core/time.h"

enum {
    MOST_STEPS = 4 * 1000 * 1000,
};

enum {
    COLUMN_TIME,
    COLUMN_REPORTS,
};

static const char *const column_names[] = {"t", "reports", NULL};

#define KEY_UNTIMED UINT64_MAX

struct histogram_task {
    int64_t step_ms;
    struct task *task;
    struct tally counts;
    GArray *ordered; /* Pairs, once the input has ended. */
    size_t next;
    struct builder table;
};

static bool describe(const void *pointer, const struct inflow *inflow, struct traits *traits,
                     struct error *error) {
    const struct histogram_bolt_config *config = pointer;
    (void)inflow, (void)error;
    *traits = (struct traits){.needs = PART_TRACK,
                              .gives = PART_FIELDS,
                              .fields = column_names,
                              .summary = {.is_welcome = true, .step_ms = config->step_ms},
                              .is_single = true,
                              .holds_input = true,
                              .identity = g_intern_static_string("histogram")};
    return true;
}

static void *open_histogram(const void *pointer, struct task *task, struct error *error) {
    const struct histogram_bolt_config *config = pointer;
    struct histogram_task *self = g_new(struct histogram_task, 1);
    (void)error;
    *self = (struct histogram_task){config->step_ms, task};
    table_init(&self->table, PART_FIELDS, column_names);
    return self;
}

/* Keys are in time order, and never zero. */
static uint64_t key_of(int64_t start_ms) {
    return start_ms == TIME_NONE ? KEY_UNTIMED
                                 : (uint64_t)(MAX(start_ms, TIME_MIN_MS) - TIME_MIN_MS) + 1;
}

static int64_t start_of(uint64_t key) {
    return key == KEY_UNTIMED ? TIME_NONE : (int64_t)key - 1 + TIME_MIN_MS;
}

static bool consume(void *state, const struct batch *batch, struct error *error) {
    struct histogram_task *self = state;
    const int64_t *times_ms = batch->times_ms, step_ms = self->step_ms;
    for (size_t row = 0; row < batch->count;) {
        int64_t start_ms = times_ms[row], count = 0;
        if (start_ms != TIME_NONE)
            start_ms = floor_to_multiple(start_ms, step_ms);
        for (;
             row < batch->count && times_ms[row] >= start_ms && times_ms[row] < start_ms + step_ms;
             row++)
            count += batch->weights ? (int64_t)batch->weights[row] : 1;
        tally_add(&self->counts, key_of(start_ms), 0, count);
    }
    return self->counts.count <= MOST_STEPS ||
           error_set(error, ERROR_CONFIG, "over %d steps have reports; choose a longer step",
                     MOST_STEPS);
}

static void put_in_order(struct histogram_task *self) {
    self->ordered = pairs_new();
    TALLY_EACH (entry, &self->counts) {
        struct pair step = {entry->key, entry->sum};
        g_array_append_val(self->ordered, step);
    }
    tally_destroy(&self->counts);
    pairs_total(self->ordered);
}

static enum step produce(void *state, struct error *error) {
    struct histogram_task *self = state;
    struct builder *table = &self->table;
    (void)error;
    if (!self->ordered)
        put_in_order(self);
    for (; self->next < self->ordered->len && !table_is_full(table); table->batch.count++) {
        struct pair step = g_array_index(self->ordered, struct pair, self->next++);
        table_set(table, COLUMN_TIME, value_instant(start_of(step.key)));
        table_set_count(table, COLUMN_REPORTS, (uint64_t)step.value);
    }
    table_emit(table, self->task);
    return self->next < self->ordered->len ? STEP_WORKED : STEP_FINISHED;
}

static void close_histogram(void *state) {
    struct histogram_task *self = state;
    tally_destroy(&self->counts);
    g_clear_pointer(&self->ordered, g_array_unref);
    builder_destroy(&self->table);
    g_free(self);
}

const struct option_spec histogram_bolt_options[] = {
    {"step", OPTION_CUSTOM, offsetof(struct histogram_bolt_config, step_ms),
     .parse = duration_parse, .placeholder = "SECONDS", .default_text = "3600",
     .help = "The length of a step. Steps count from 1970 in UTC."},
    {0},
};

const struct component histogram_bolt = {
    .name = "histogram",
    .summary = "Waits for its input to end, then emits the number of reports in each step of time.",
    .options = histogram_bolt_options,
    .config_size = sizeof(struct histogram_bolt_config),
    .describe = describe,
    .open = open_histogram,
    .close = close_histogram,
    .consume = consume,
    .produce = produce,
};
