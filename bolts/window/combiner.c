/* Gathers slices in a task upstream until its memory is full, and sends them as partial records. */
#include "bolts/common/first_sight.h"
#include "bolts/common/named_fields.h"
#include "bolts/common/payoff.h"
#include "bolts/window/config.h"
#include "bolts/window/gate.h"

enum {
    MOST_BYTES = 8 << 20,
    LEAST_ROWS_IN_SLICE = 4, /* With fewer, a partial record costs more than it saves. */
};

struct gathering {
    const struct aggregates *aggregates;
    struct slices *slices;
    size_t most_bytes, next_slice;
    struct payoff payoff;
    struct builder partials;
    struct first_sight sight;
};

static void *open_gathering(const void *pointer, const struct task_facts *facts, unsigned senders) {
    const struct window_config *config = pointer;
    struct gathering *self = g_new(struct gathering, 1);
    (void)facts;
    *self = (struct gathering){
        config->plan.aggregates, slices_new(&config->plan),
        CLAMP(config->memory_bytes / COMBINERS_SHARE / senders, LEAST_SLICES_BYTES, MOST_BYTES)};
    slices_init_partials(&config->plan, &self->partials);
    first_sight_init(&self->sight, names_of(config->inputs));
    return self;
}

static void close_gathering(void *state) {
    struct gathering *self = state;
    slices_free(self->slices);
    builder_destroy(&self->partials);
    first_sight_destroy(&self->sight);
    g_free(self);
}

/* The bolt must see new fields, unusable values and untimed records for itself. */
static const struct batch *gather(void *state, const struct batch *batch) {
    struct gathering *self = state;
    if (first_sight_is_new(&self->sight, batch) || !aggregates_can_use(self->aggregates, batch))
        return batch;
    if (payoff_lets_pass(&self->payoff, batch->count) || !gate_all_are_timed(batch))
        return first_sight_narrow(&self->sight, batch);
    slices_add(self->slices, batch);
    self->payoff.rows += batch->count;
    return NULL;
}

static const struct batch *give(void *state, bool must_empty) {
    struct gathering *self = state;
    if (self->payoff.rows == 0 || (!must_empty && slices_bytes(self->slices) < self->most_bytes))
        return NULL;
    if (slices_write_partials(self->slices, &self->next_slice, &self->partials))
        return &self->partials.batch;
    payoff_judge(&self->payoff, LEAST_ROWS_IN_SLICE * slices_count(self->slices));
    self->next_slice = 0;
    slices_clear(self->slices);
    return NULL;
}

const struct combiner window_combiner = {open_gathering, close_gathering, gather, give};
