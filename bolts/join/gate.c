#include "bolts/join/gate.h"

#include "bolts/join/backlog.h"
#include "bolts/join/by_key.h"
#include "bolts/join/by_place.h"
#include "bolts/join/entrance.h"
#include "core/time.h"

#include <inttypes.h>

enum {
    PIECE_WAITING = 1,
    PIECE_RIGHT,
};

struct gate {
    const struct join_config *config;
    struct task *task;
    const struct joiner *joiner;
    void *state; /* The joiner's. */
    struct entrance *entrance;
    bool is_open, is_emitting;
    struct spool *waiting; /* Left records; NULL if there are none. */
    uint64_t waiting_count;
    struct spool_reader reader;
    struct spool *right_copy; /* For checkpoints; NULL if this task saves none. */
};

static void *open_gate(const void *pointer, struct task *task, struct error *error) {
    const struct join_config *config = pointer;
    const struct task_facts *facts = task_facts(task);
    const struct joiner *joiner =
        config->predicate == PREDICATE_NONE ? &by_key_joiner : &by_place_joiner;
    bool saves_right = facts->inflow.is_endless && !config->right.path &&
                       (join_is_by_key_alone(config) || facts->index == 0);
    struct gate *self = g_new(struct gate, 1);
    (void)error;
    *self =
        (struct gate){config,
                      task,
                      joiner,
                      joiner->open(config, task),
                      entrance_new(config, task),
                      .right_copy = saves_right ? backlog_new(config->memory_bytes, task) : NULL};
    return self;
}

static void close_gate(void *state) {
    struct gate *self = state;
    self->joiner->close(self->state);
    entrance_free(self->entrance);
    spool_reader_destroy(&self->reader);
    spool_free(self->waiting);
    spool_free(self->right_copy);
    g_free(self);
}

static bool take_right(struct gate *self, const struct batch *batch, struct error *error) {
    return (!self->right_copy || spool_append(self->right_copy, batch, PART_ALL, error)) &&
           self->joiner->take_right(self->state, batch, error);
}

static bool keep_waiting(struct gate *self, const struct batch *batch, struct error *error) {
    if (!self->waiting)
        self->waiting = backlog_new(self->config->memory_bytes, self->task);
    self->waiting_count += batch->count;
    task_limit_time(self->task, TIME_NONE);
    return spool_append(self->waiting, batch, PART_ALL, error);
}

/* A run that is being stopped ends its streams wherever they are. */
static bool open_if_right_is_whole(struct gate *self, struct error *error) {
    const struct join_config *config = self->config;
    if (self->is_open || !(config->right.path || (task_side_has_ended(self->task, SIDE_RIGHT) &&
                                                  !task_is_draining(self->task))))
        return true;
    self->is_open = true;
    return (!config->right.path || config->right_side ||
            entrance_read_file(self->entrance, self->joiner->take_right, self->state, error)) &&
           self->joiner->end_right(self->state, error);
}

static bool take_left(struct gate *self, const struct batch *batch, struct error *error) {
    self->is_emitting = true;
    return self->joiner->take_left(self->state, batch, error);
}

static bool consume(void *state, const struct batch *batch, struct error *error) {
    struct gate *self = state;
    unsigned side = self->config->right.path ? SIDE_LEFT : task_side(self->task);
    batch = entrance_admit(self->entrance, side, batch);
    if (side == SIDE_RIGHT)
        return take_right(self, batch, error);
    return (!self->config->right.path || open_if_right_is_whole(self, error)) &&
           (self->is_open ? take_left : keep_waiting)(self, batch, error);
}

static enum step catch_up(void *state, struct error *error) {
    struct gate *self = state;
    if (!open_if_right_is_whole(self, error))
        return STEP_FAILED;
    if (self->is_emitting && (self->is_emitting = self->joiner->emit_some(self->state)))
        return STEP_WORKED;
    if (!self->is_open || !self->waiting)
        return STEP_FINISHED;
    if (self->reader.offset < spool_size(self->waiting))
        return spool_read(self->waiting, &self->reader, error) &&
                       take_left(self, &self->reader.view.batch, error)
                   ? STEP_WORKED
                   : STEP_FAILED;
    g_clear_pointer(&self->waiting, spool_free);
    task_limit_time(self->task, INT64_MAX);
    return STEP_FINISHED;
}

static enum step produce(void *state, struct error *error) {
    struct gate *self = state;
    if (self->is_open)
        return entrance_end(self->entrance, error) ? self->joiner->finish(self->state, error)
                                                   : STEP_FAILED;
    if (self->waiting_count > 0)
        log_line("the run was stopped before the right side had been read, so %" PRIu64
                 " left records %s",
                 self->waiting_count,
                 task_facts(self->task)->store_id ? "wait for the next run" : "are not joined");
    return STEP_FINISHED;
}

/* No checkpoint falls while waiting records are being let through. */
static void save(void *state, struct snapshot *snapshot) {
    struct gate *self = state;
    backlog_save(self->waiting, snapshot, PIECE_WAITING,
                 join_is_by_key_alone(self->config) ? REACH_EVERY_TASK : REACH_ONE_TASK);
    backlog_save(self->right_copy, snapshot, PIECE_RIGHT, REACH_EVERY_TASK);
}

static bool restore(void *state, struct piece piece, struct error *error) {
    struct gate *self = state;
    unsigned side = piece.kind == PIECE_RIGHT ? SIDE_RIGHT : SIDE_LEFT;
    if (piece.kind > PIECE_RIGHT || self->config->right.path)
        return piece_refuse(piece, error);
    const struct batch *batch = entrance_readmit(self->entrance, side, piece, error);
    return batch && (batch->count == 0 ||
                     (side == SIDE_RIGHT ? take_right : keep_waiting)(self, batch, error));
}

const struct component gate_method = {.open = open_gate,
                                      .close = close_gate,
                                      .consume = consume,
                                      .catch_up = catch_up,
                                      .produce = produce,
                                      .snapshot = save,
                                      .restore = restore};
