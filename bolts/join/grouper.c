#include "bolts/join/grouper.h"

#include "bolts/common/closing_time.h"
#include "bolts/common/views.h"
#include "bolts/join/backlog.h"
#include "bolts/join/buckets.h"
#include "bolts/join/name_watch.h"
#include "bolts/join/timely.h"
#include "core/arithmetic.h"
#include "core/array.h"
#include "core/limits.h"

/* Stored. */
enum {
    PIECE_CLOSED = 1,
    PIECE_WAITING, /* Plus the side. */
};

struct grouper {
    const struct cogroup_config *config;
    struct task *task;
    size_t budget_bytes;
    struct name_watch *watch;
    struct cogroups *groups;
    GArray *rows, *view_fields;
    int64_t due_ms;    /* Windows that end by then may close. */
    int64_t closed_ms; /* Those that end by then have. */
    struct spool *waiting[MOST_SIDES];
    struct builder picked[MOST_SIDES];
    struct buckets *buckets; /* Of closed windows, if their groups do not fit. */
    bool has_warned;
};

void *grouper_open(const void *pointer, struct task *task, struct error *error) {
    const struct cogroup_config *config = pointer;
    const struct task_facts *facts = task_facts(task);
    (void)error;
    struct grouper *self = g_new(struct grouper, 1);
    *self = (struct grouper){config,
                             task,
                             sides_budget_share(config->memory_bytes, task),
                             name_watch_new(task, config->named, 0),
                             cogroups_new(&config->plan, task),
                             g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                             g_array_new(FALSE, FALSE, sizeof(struct column)),
                             .due_ms = TIME_NONE,
                             .closed_ms = TIME_NONE};
    for (unsigned side = 0; side < MOST_SIDES; side++) {
        self->waiting[side] = backlog_new(config->memory_bytes, task);
        builder_init(&self->picked[side],
                     (facts->input_parts & facts->inflow.sides[side].parts) | PART_FIELDS, 1);
    }
    return self;
}

void grouper_close(void *state) {
    struct grouper *self = state;
    for (unsigned side = 0; side < MOST_SIDES; side++) {
        spool_free(self->waiting[side]);
        builder_destroy(&self->picked[side]);
    }
    name_watch_free(self->watch);
    cogroups_free(self->groups);
    buckets_free(self->buckets);
    g_array_unref(self->rows);
    g_array_unref(self->view_fields);
    g_free(self);
}

/* The first `count` of its list of rows. */
static const struct batch *pick(struct grouper *self, unsigned side, const struct batch *batch,
                                size_t count) {
    return builder_refill(&self->picked[side], batch, (const void *)self->rows->data, 0, count);
}

/* The view has those of the batch's fields that are kept. */
static const struct batch *put_in_windows(struct grouper *self, unsigned side,
                                          const struct batch *batch, const struct batch *view) {
    const struct batch *timely = pick(self, side, view,
                                      timely_select(self->task, batch, self->closed_ms, true,
                                                    array_resize(self->rows, batch->count)));
    if (timely->count < batch->count && !self->has_warned)
        timely_explain(self->task);
    self->has_warned |= timely->count < batch->count;
    size_t field = builder_field(&self->picked[side], WINDOW_KEY);
    memset(timely->fields[field].tags, VALUE_DECIMAL, timely->count);
    for (size_t row = 0; row < timely->count; row++)
        timely->fields[field].cells[row] =
            (uint64_t)floor_to_multiple(timely->times_ms[row], self->config->plan.window_ms);
    return timely;
}

/* STEP_FINISHED means that it can take no more. */
typedef enum step taker(struct grouper *self, unsigned side, const struct batch *batch,
                        struct error *error);

static enum step keep_waiting(struct grouper *self, unsigned side, const struct batch *batch,
                              struct error *error) {
    return batch->count == 0 || spool_append(self->waiting[side], batch, PART_ALL, error)
               ? STEP_WORKED
               : STEP_FAILED;
}

static enum step add_to_buckets(struct grouper *self, unsigned side, const struct batch *batch,
                                struct error *error) {
    return buckets_add(self->buckets, side, batch, error) ? STEP_WORKED : STEP_FAILED;
}

/* If they do not fit, it leaves no groups. */
static enum step add_to_groups(struct grouper *self, unsigned side, const struct batch *batch,
                               struct error *error) {
    cogroups_add(self->groups, side, batch);
    if (cogroups_bytes(self->groups) > buckets_room_bytes(self->budget_bytes) &&
        buckets_can_split(self->buckets, cogroups_count(self->groups))) {
        cogroups_clear(self->groups);
        return STEP_FINISHED;
    }
    if (cogroups_list_bytes(self->groups, side) <=
        MAX(self->budget_bytes, LIMIT_DOCUMENT_PART_BYTES))
        return STEP_WORKED;
    error_set(error, ERROR_INPUT,
              "cogroup: one key has too many %s records to list; use aggregates, or raise "
              "memory",
              side_names[side]);
    return STEP_FAILED;
}

bool grouper_consume(void *state, const struct batch *batch, struct error *error) {
    struct grouper *self = state;
    const struct cogroup_config *config = self->config;
    unsigned side = task_side(self->task);
    name_watch_see(self->watch, side, batch);
    struct batch view =
        group_plan_lists(&config->plan, side)
            ? *batch
            : view_of_some(batch, self->view_fields, (const void *)config->named[side], true);
    const struct batch *kept =
        config->plan.window_ms ? put_in_windows(self, side, batch, &view) : &view;
    aggregates_report_unusable(config->plan.aggregates[side],
                               kept->count == batch->count ? batch : kept, self->task);
    return keep_waiting(self, side, kept, error) == STEP_WORKED;
}

void grouper_advance(void *state, struct stream_time time) {
    struct grouper *self = state;
    int64_t now_ms = closing_time_ms(self->task, time.now_ms, self->config->lateness_ms);
    if (task_facts(self->task)->inflow.is_endless && now_ms != TIME_NONE)
        self->due_ms =
            floor_to_multiple(now_ms - self->config->lateness_ms, self->config->plan.window_ms);
}

static const struct batch *select_windows(struct grouper *self, unsigned side,
                                          const struct batch *batch, bool are_closed) {
    if (self->closed_ms == INT64_MAX)
        return batch;
    uint32_t *rows = array_resize(self->rows, batch->count);
    size_t count = 0;
    for (uint32_t row = 0; row < batch->count; row++) {
        rows[count] = row;
        count += (batch->times_ms[row] < self->closed_ms) == are_closed;
    }
    return count == batch->count ? batch : pick(self, side, batch, count);
}

/* Hands over the records of the windows that are closed, or else of the open ones. */
static enum step replay(struct grouper *self, struct spool *const *backlogs, bool are_closed,
                        taker *take, struct error *error) {
    enum step step = STEP_WORKED;
    for (unsigned side = 0; side < MOST_SIDES; side++) {
        struct spool_reader reader = {0};
        while (step == STEP_WORKED && reader.offset < spool_size(backlogs[side])) {
            task_show_life(self->task);
            step = spool_read(backlogs[side], &reader, error)
                       ? take(self, side,
                              select_windows(self, side, &reader.view.batch, are_closed), error)
                       : STEP_FAILED;
        }
        spool_reader_destroy(&reader);
    }
    return step;
}

static enum step close_windows(struct grouper *self, struct error *error) {
    struct spool *backlogs[MOST_SIDES];
    for (unsigned side = 0; side < MOST_SIDES; side++) {
        backlogs[side] = self->waiting[side];
        self->waiting[side] = backlog_new(self->config->memory_bytes, self->task);
    }
    self->closed_ms = self->due_ms;
    enum step step = replay(self, backlogs, true, add_to_groups, error);
    if (step == STEP_FINISHED) {
        self->buckets = buckets_new(&self->config->plan.keys, self->picked[SIDE_LEFT].batch.parts,
                                    self->picked[SIDE_RIGHT].batch.parts);
        step = replay(self, backlogs, true, add_to_buckets, error);
    }
    if (step == STEP_WORKED && self->closed_ms != INT64_MAX)
        step = replay(self, backlogs, false, keep_waiting, error);
    spool_free(backlogs[SIDE_LEFT]);
    spool_free(backlogs[SIDE_RIGHT]);
    return step;
}

static enum step load_bucket(struct grouper *self, struct error *error) {
    enum step step = STEP_WORKED;
    for (unsigned side = 0; side < MOST_SIDES && step == STEP_WORKED; task_show_life(self->task)) {
        const struct batch *batch;
        if (!buckets_read(self->buckets, side, &batch, error))
            return STEP_FAILED;
        if (batch)
            step = add_to_groups(self, side, batch, error);
        else
            side++;
    }
    if (step == STEP_FINISHED)
        step = buckets_split(self->buckets, self->task, error) ? STEP_WORKED : STEP_FAILED;
    return step;
}

enum step grouper_catch_up(void *state, struct error *error) {
    struct grouper *self = state;
    if (cogroups_emit(self->groups))
        return STEP_WORKED;
    if (self->buckets && buckets_next(self->buckets))
        return load_bucket(self, error);
    g_clear_pointer(&self->buckets, buckets_free);
    if (sides_have_ended_for_good(self->task)) {
        if (!name_watch_end(self->watch, false, error))
            return STEP_FAILED;
        self->due_ms = INT64_MAX;
    }
    if (self->due_ms > self->closed_ms)
        return close_windows(self, error);
    task_limit_time(self->task, self->closed_ms);
    return STEP_FINISHED;
}

/* No checkpoint falls while groups are being emitted. */
void grouper_save(void *state, struct snapshot *snapshot) {
    struct grouper *self = state;
    snapshot_add_bytes(snapshot, PIECE_CLOSED, REACH_EVERY_TASK, BYTES_OF(self->closed_ms));
    for (unsigned side = 0; side < MOST_SIDES; side++)
        backlog_save(self->waiting[side], snapshot, PIECE_WAITING + side, REACH_EVERY_TASK);
}

bool grouper_restore(void *state, struct piece piece, struct error *error) {
    struct grouper *self = state;
    unsigned side = piece.kind - PIECE_WAITING;
    if (piece.kind == PIECE_CLOSED) {
        int64_t closed_ms = TIME_NONE;
        bool is_copied = piece_copy(piece, &closed_ms, sizeof closed_ms, error);
        self->closed_ms = MAX(self->closed_ms, closed_ms);
        return is_copied;
    }
    if (side >= MOST_SIDES || !piece.batch || piece.batch->parts != self->picked[side].batch.parts)
        return piece_refuse(piece, error);
    size_t count = join_keys_select_own(&self->config->keys, side, self->task, piece.batch,
                                        array_resize(self->rows, piece.batch->count));
    return keep_waiting(self, side, pick(self, side, piece.batch, count), error) == STEP_WORKED;
}
