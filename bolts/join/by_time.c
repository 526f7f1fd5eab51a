#include "bolts/join/by_time.h"

#include "bolts/common/closing_time.h"
#include "bolts/join/entrance.h"
#include "bolts/join/row_table.h"
#include "bolts/join/timely.h"
#include "core/array.h"
#include "core/time.h"

enum {
    PIECE_HORIZON = 3,
    PIECE_ROWS, /* Plus twice the side, plus one if they have had a match. */
    PIECE_KINDS_END = PIECE_ROWS + 2 * MOST_SIDES,
    SWEEPS_PER_SPAN = 4, /* A sweep copies all that is held. */
};

enum phase {
    PHASE_IDLE,
    PHASE_PAIRING,
    PHASE_SWEEPING,
};

struct by_time {
    const struct join_config *config;
    struct task *task;
    struct entrance *entrance;
    struct coupler *coupler;
    struct row_table *tables[MOST_SIDES];
    int64_t time_ms;
    int64_t horizon_ms; /* A record from before this is late. */
    int64_t swept_ms;   /* None from before this is held. */
    enum phase phase;
    unsigned side;
    struct builder fresh[MOST_SIDES];
    GArray *matched; /* For the fresh rows. */
    bool has_warned;
};

static void *open_by_time(const void *pointer, struct task *task, struct error *error) {
    const struct join_config *config = pointer;
    (void)error;
    struct by_time *self = g_new(struct by_time, 1);
    *self = (struct by_time){config,
                             task,
                             entrance_new(config, task),
                             coupler_new(config, task),
                             .time_ms = TIME_NONE,
                             .horizon_ms = -DURATION_FOREVER_MS,
                             .swept_ms = -2 * DURATION_FOREVER_MS,
                             .matched = g_array_new(FALSE, TRUE, sizeof(bool))};
    for (unsigned side = 0; side < MOST_SIDES; side++) {
        self->tables[side] =
            row_table_new(config, side, join_side_parts(config, task, side), self->coupler);
        builder_init(&self->fresh[side], join_side_parts(config, task, side), 1);
    }
    task_limit_time(task, TIME_NONE);
    return self;
}

static void close_by_time(void *state) {
    struct by_time *self = state;
    for (unsigned side = 0; side < MOST_SIDES; side++) {
        row_table_free(self->tables[side]);
        builder_destroy(&self->fresh[side]);
    }
    coupler_free(self->coupler);
    entrance_free(self->entrance);
    g_array_unref(self->matched);
    g_free(self);
}

static const struct batch *pick(struct by_time *self, unsigned side, const struct batch *batch,
                                const uint32_t *rows, size_t count) {
    return builder_refill(&self->fresh[side], batch, rows, 0, count);
}

static bool *matched_flags(struct by_time *self, size_t count, bool are_matched) {
    return memset(array_resize(self->matched, count + 1), are_matched, count);
}

/* In a cross, every task has the whole right side, and the first answers for it. */
static bool is_in_charge(const struct by_time *self, unsigned side) {
    return side == SIDE_LEFT || self->config->keys.width > 0 || task_facts(self->task)->index == 0;
}

static bool consume(void *state, const struct batch *batch, struct error *error) {
    struct by_time *self = state;
    unsigned side = self->side = task_side(self->task);
    batch = entrance_admit(self->entrance, side, batch);
    g_autofree uint32_t *rows = g_new(uint32_t, batch->count);
    size_t count =
        timely_select(self->task, batch, self->horizon_ms, is_in_charge(self, side), rows);
    (void)error;
    if (count < batch->count && !self->has_warned)
        timely_explain(self->task);
    self->has_warned |= count < batch->count;
    row_table_start_pairs(self->tables[!side], pick(self, side, batch, rows, count),
                          matched_flags(self, count, false), false);
    self->phase = PHASE_PAIRING;
    return true;
}

static void advance(void *state, struct stream_time time) {
    struct by_time *self = state;
    self->time_ms = closing_time_ms(self->task, time.now_ms, self->config->lateness_ms);
}

static void start_sweep(struct by_time *self, int64_t before_ms) {
    for (unsigned side = 0; side < MOST_SIDES; side++)
        row_table_start_unmatched(self->tables[side], before_ms);
    self->swept_ms = before_ms;
    self->phase = PHASE_SWEEPING;
}

static size_t held_bytes(const struct by_time *self) {
    return row_table_bytes(self->tables[SIDE_LEFT]) + row_table_bytes(self->tables[SIDE_RIGHT]);
}

/* Returns the time before which records should now be let go, or TIME_NONE if that can wait. */
static int64_t move_horizon(struct by_time *self) {
    int64_t within_ms = self->config->within_ms, lateness_ms = self->config->lateness_ms;
    if (sides_have_ended_for_good(self->task))
        return INT64_MAX;
    if (self->time_ms == TIME_NONE)
        return TIME_NONE;
    self->horizon_ms = MAX(self->horizon_ms, self->time_ms - lateness_ms);
    int64_t done_ms = self->horizon_ms - within_ms;
    return done_ms - (within_ms + lateness_ms) / SWEEPS_PER_SPAN > self->swept_ms ? done_ms
                                                                                  : TIME_NONE;
}

static enum step catch_up(void *state, struct error *error) {
    struct by_time *self = state;
    if (row_table_emit(self->tables[SIDE_LEFT]) || row_table_emit(self->tables[SIDE_RIGHT]))
        return STEP_WORKED;
    if (self->phase == PHASE_PAIRING)
        row_table_add(self->tables[self->side], &self->fresh[self->side].batch,
                      (const bool *)self->matched->data);
    for (unsigned side = 0; self->phase == PHASE_SWEEPING && side < MOST_SIDES; side++)
        row_table_drop_before(self->tables[side], self->swept_ms);
    if (self->phase == PHASE_SWEEPING)
        task_limit_time(self->task, self->swept_ms);
    self->phase = PHASE_IDLE;
    int64_t sweep_ms = move_horizon(self);
    if (sweep_ms > self->swept_ms) {
        start_sweep(self, sweep_ms);
        return STEP_WORKED;
    }
    return held_bytes(self) <= sides_budget_share(self->config->memory_bytes, self->task) ||
                   sides_refuse(self->config->memory_bytes, self->task,
                                "the records within its span", error)
               ? STEP_FINISHED
               : STEP_FAILED;
}

static void save_rows(struct by_time *self, struct snapshot *snapshot, unsigned side,
                      bool are_matched) {
    const struct batch *held = &row_table_rows(self->tables[side])->batch;
    enum reach reach =
        side == SIDE_LEFT && self->config->keys.width == 0 ? REACH_ONE_TASK : REACH_EVERY_TASK;
    uint32_t rows[BATCH_ROWS];
    size_t count = 0;
    for (uint32_t row = 0; row < held->count; row++) {
        rows[count] = row;
        count += row_table_matched(self->tables[side])[row] == are_matched;
        if (count < BATCH_ROWS && (count == 0 || row + 1 < held->count))
            continue;
        snapshot_add_batch(snapshot, PIECE_ROWS + 2 * side + are_matched, reach,
                           pick(self, side, held, rows, count));
        count = 0;
    }
}

static void save(void *state, struct snapshot *snapshot) {
    struct by_time *self = state;
    snapshot_add_bytes(snapshot, PIECE_HORIZON, REACH_EVERY_TASK, BYTES_OF(self->horizon_ms));
    for (unsigned side = 0; side < MOST_SIDES && is_in_charge(self, side); side++) {
        save_rows(self, snapshot, side, false);
        save_rows(self, snapshot, side, true);
    }
}

static bool restore(void *state, struct piece piece, struct error *error) {
    struct by_time *self = state;
    int64_t horizon_ms = 0;
    if (piece.kind == PIECE_HORIZON) {
        if (!piece_copy(piece, &horizon_ms, sizeof horizon_ms, error))
            return false;
        self->horizon_ms = CLAMP(horizon_ms, self->horizon_ms, TIME_MAX_MS);
        return true;
    }
    if (piece.kind < PIECE_ROWS || piece.kind >= PIECE_KINDS_END)
        return piece_refuse(piece, error);
    unsigned side = (piece.kind - PIECE_ROWS) / 2;
    const struct batch *batch = entrance_readmit(self->entrance, side, piece, error);
    if (batch)
        row_table_add(self->tables[side], batch,
                      matched_flags(self, batch->count, (piece.kind - PIECE_ROWS) % 2));
    return batch != NULL;
}

const struct component by_time_method = {.open = open_by_time,
                                         .close = close_by_time,
                                         .consume = consume,
                                         .advance = advance,
                                         .catch_up = catch_up,
                                         .snapshot = save,
                                         .restore = restore};
