/* Finds the targets that were on the map at an instant, each with its newest report by then. */
#include "bolts/state.h"

#include "bolts/common/expiry.h"
#include "bolts/common/shortlist.h"
#include "filter/selection.h"

struct state_task {
    int64_t at_ms;
    struct task *task;
    struct expiry expiry;
    /* An older report has expired whatever it is, and so has any that it would replace. */
    int64_t oldest_ms;
    struct shortlist *newest;
    struct builder present;
};

static bool describe(const void *config, const struct inflow *inflow, struct traits *traits,
                     struct error *error) {
    (void)config, (void)error;
    *traits = (struct traits){.needs = PART_POINT | PART_TRACK | PART_ORDER,
                              .gives = inflow->parts,
                              .fields = inflow->fields,
                              .passes_rows_on = true,
                              .picks_rows = true,
                              .is_keyed_by_id = true,
                              .holds_input = true,
                              .identity = g_intern_static_string("state")};
    return true;
}

static void *open_state(const void *pointer, struct task *task, struct error *error) {
    const struct state_bolt_config *config = pointer;
    const struct task_facts *facts = task_facts(task);
    struct state_task *self = g_new(struct state_task, 1);
    (void)error;
    *self = (struct state_task){config->at_ms, task, .oldest_ms = config->at_ms,
                                .newest = shortlist_new(facts->input_parts, SIZE_MAX, true)};
    expiry_init(&self->expiry, config->expire_ms ? config->expire_ms : EXPIRE_BY_FORMAT, facts);
    for (unsigned source = 0; source < LIMIT_SPOUTS; source++)
        self->oldest_ms =
            MIN(self->oldest_ms, self->at_ms - expiry_after_ms(&self->expiry, (uint8_t)source, 0));
    builder_init(&self->present, facts->input_parts, 1);
    return self;
}

static bool consume(void *state, const struct batch *batch, struct error *error) {
    struct state_task *self = state;
    for (size_t row = 0; row < batch->count; row++) {
        if (batch->times_ms[row] < self->oldest_ms || batch->times_ms[row] > self->at_ms)
            continue;
        if (point_is_set(batch->points[row]))
            shortlist_offer(self->newest, batch, row, 0);
        else
            task_pass_over(self->task, LOSS_NOT_A_POINT);
    }
    return shortlist_take_in(self->newest, batch, error);
}

static bool is_present(const struct state_task *self, const struct batch *batch, size_t row) {
    return !(batch->flags[row] & REPORT_END) &&
           self->at_ms - batch->times_ms[row] <
               expiry_after_ms(&self->expiry, batch->sources[row], batch->flags[row]);
}

static enum step produce(void *state, struct error *error) {
    struct state_task *self = state;
    const int64_t *scores;
    const struct builder *newest = shortlist_next(self->newest, &scores);
    uint32_t rows[BATCH_ROWS];
    size_t count = 0;
    (void)error;
    if (!newest)
        return STEP_FINISHED;
    for (uint32_t row = 0; row < newest->batch.count; row++)
        if (is_present(self, &newest->batch, row))
            rows[count++] = row;
    builder_refill(&self->present, &newest->batch, rows, 0, count);
    task_emit(self->task, &self->present.batch);
    return STEP_WORKED;
}

static void close_state(void *state) {
    struct state_task *self = state;
    shortlist_free(self->newest);
    builder_destroy(&self->present);
    g_free(self);
}

#define AT(member) .offset = offsetof(struct state_bolt_config, member)

const struct option_spec state_bolt_options[] = {
    {"at", OPTION_CUSTOM, AT(at_ms), .parse = instant_parse, .placeholder = "TIME",
     .required = true, .help = "The instant. A report made at it counts."},
    {"expire", OPTION_CUSTOM, AT(expire_ms), .parse = duration_parse,
     .placeholder = "SECONDS|never",
     .help = "How long a silent target stays. By default 60 for aircraft formats, else 600."},
    {0},
};

const struct component state_bolt = {
    .name = "state",
    .summary = "Waits for its input to end, then emits the newest report of each target that was "
               "on the map at an instant.",
    .options = state_bolt_options,
    .config_size = sizeof(struct state_bolt_config),
    .describe = describe,
    .open = open_state,
    .close = close_state,
    .consume = consume,
    .produce = produce,
};
