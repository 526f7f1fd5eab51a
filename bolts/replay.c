/* Puts finished input in time order, and gives it out at the pace of its own times. */
#include "bolts/replay.h"

#include "core/builder.h"
#include "core/tally.h"
#include "core/time.h"
#include "store/sort.h"

#include <math.h>

enum {
    AUTO_DURATION_MS = MINUTE_MS,
    STEP_MS = 20,
    /* At the automatic speed, stretches of this length with no report are skipped. Otherwise one
     * stray date would squeeze all the rest into an instant. */
    STRETCH_MS = HOUR_MS,
};

/* Stored: the last row that was emitted. After a crash the input is sorted again, and all up to
 * this row is passed over. */
struct bookmark {
    uint64_t is_set;
    int64_t time_ms;
    uint64_t source, position;
};

enum {
    PIECE_BOOKMARK = 1
};

struct replay_task {
    const struct replay_bolt_config *config;
    struct task *task;
    struct sort *sort;
    int64_t first_ms, last_ms;
    struct tally busy_stretches;

    double speed;
    int64_t anchor_ms,
        anchor_steady_ms; /* Stream time was the one when the clock read the other. */
    int64_t resume_steady_ms;
    const struct batch *batch;
    size_t next_row;
    struct builder due;
    struct bookmark bookmark;
};

static bool parse_speed(const char *text, void *value, struct error *error) {
    double *speed = value;
    char *end;
    *speed = strcmp(text, "max") == 0 ? INFINITY : 0;
    if (*speed > 0 || strcmp(text, "auto") == 0)
        return true;
    *speed = g_ascii_strtod(text, &end);
    return (*speed > 0 && !*end) ||
           error_set(error, ERROR_CONFIG, "must be a positive number, max or auto");
}

static bool describe(const void *config, const struct inflow *inflow, struct traits *traits,
                     struct error *error) {
    (void)config;
    *traits = (struct traits){.needs = PART_TRACK | PART_ORDER,
                              .gives = inflow->parts,
                              .passes_rows_on = true,
                              .is_single = true,
                              .fields = inflow->fields,
                              .sorts_by_time = true,
                              .identity = inflow->identity};
    return !inflow->is_endless ||
           error_set(error, ERROR_CONFIG, "its input must end; set drain on a redis spout");
}

static void *open_replay(const void *config, struct task *task, struct error *error) {
    unsigned parts = task_facts(task)->input_parts;
    struct replay_task *self = g_new(struct replay_task, 1);
    (void)error;
    *self = (struct replay_task){.config = config,
                                 .task = task,
                                 .sort = sort_new(SORT_BY_TIME, parts),
                                 .first_ms = TIME_MAX_MS,
                                 .last_ms = TIME_MIN_MS};
    builder_init(&self->due, parts, BATCH_ROWS);
    return self;
}

/* The others come first or last, without waiting. */
static bool is_paced(const struct batch *batch, size_t row) {
    return batch->times_ms[row] != TIME_NONE && !(batch->flags[row] & REPORT_MISDATED);
}

static bool consume(void *state, const struct batch *batch, struct error *error) {
    struct replay_task *self = state;
    uint64_t last_stretch = 0;
    for (size_t row = 0; row < batch->count; row++) {
        if (!is_paced(batch, row))
            continue;
        self->first_ms = MIN(self->first_ms, batch->times_ms[row]);
        self->last_ms = MAX(self->last_ms, batch->times_ms[row]);
        uint64_t stretch = (uint64_t)(batch->times_ms[row] - TIME_MIN_MS) / STRETCH_MS + 1;
        if (stretch != last_stretch)
            tally_add(&self->busy_stretches, last_stretch = stretch, 0, 1);
    }
    return sort_add(self->sort, batch, error);
}

static void anchor(struct replay_task *self, int64_t time_ms) {
    self->anchor_ms = time_ms;
    self->anchor_steady_ms = clock_steady_ms();
}

static void start(struct replay_task *self) {
    int64_t busy_ms =
        MIN(self->last_ms - self->first_ms, (int64_t)self->busy_stretches.count * STRETCH_MS);
    self->speed =
        self->config->speed > 0 ? self->config->speed : fmax(1, (double)busy_ms / AUTO_DURATION_MS);
    anchor(self, self->bookmark.is_set ? CLAMP(self->bookmark.time_ms, self->first_ms,
                                               MAX(self->first_ms, self->last_ms))
                                       : self->first_ms);
}

static int64_t time_now(const struct replay_task *self) {
    double passed_ms = (double)(clock_steady_ms() - self->anchor_steady_ms + 1) * self->speed;
    return self->anchor_ms + (int64_t)fmin(passed_ms, (double)(self->last_ms - self->anchor_ms));
}

static bool was_emitted(const struct bookmark *bookmark, const struct batch *batch, size_t row) {
    if (!bookmark->is_set || batch->times_ms[row] != bookmark->time_ms)
        return bookmark->is_set && batch->times_ms[row] < bookmark->time_ms;
    return batch->sources[row] != bookmark->source ? batch->sources[row] < bookmark->source
                                                   : batch->positions[row] <= bookmark->position;
}

static enum step produce(void *state, struct error *error) {
    struct replay_task *self = state;
    /* Returning credit wakes the task too, and must not set the pace. */
    if (clock_steady_ms() < self->resume_steady_ms) {
        task_wait(self->task, -1, MAX(0, self->resume_steady_ms - clock_steady_ms()));
        return STEP_WAITING;
    }
    if (!self->batch || self->next_row == self->batch->count) {
        self->next_row = 0;
        if (!sort_next(self->sort, &self->batch, error))
            return STEP_FAILED;
        if (!self->batch)
            return STEP_FINISHED;
    }
    if (self->speed == 0)
        start(self);
    const struct batch *batch = self->batch;
    int64_t now_ms = time_now(self), reached_ms = TIME_NONE;
    while (self->next_row < batch->count && was_emitted(&self->bookmark, batch, self->next_row))
        self->next_row++;
    size_t first = self->next_row, row = first;
    for (; row < batch->count && (!is_paced(batch, row) || batch->times_ms[row] <= now_ms); row++)
        reached_ms = is_paced(batch, row) ? batch->times_ms[row] : reached_ms;
    builder_refill(&self->due, batch, NULL, first, row - first);
    self->next_row = row;
    if (row > first)
        self->bookmark = (struct bookmark){true, batch->times_ms[row - 1], batch->sources[row - 1],
                                           batch->positions[row - 1]};
    task_set_time(self->task, reached_ms);
    task_emit(self->task, &self->due.batch);
    if (row == batch->count)
        return STEP_WORKED;
    task_set_time(self->task, now_ms);
    if (self->config->speed == 0 && batch->times_ms[row] - now_ms > STRETCH_MS)
        anchor(self, batch->times_ms[row]);
    self->resume_steady_ms = clock_steady_ms() + STEP_MS;
    return STEP_WORKED;
}

static void save(void *state, struct snapshot *snapshot) {
    snapshot_add_bytes(snapshot, PIECE_BOOKMARK, REACH_ONE_TASK,
                       BYTES_OF(((struct replay_task *)state)->bookmark));
}

static bool restore(void *state, struct piece piece, struct error *error) {
    return piece_copy(piece, &((struct replay_task *)state)->bookmark, sizeof(struct bookmark),
                      error);
}

static void close_replay(void *state) {
    struct replay_task *self = state;
    sort_free(self->sort);
    tally_destroy(&self->busy_stretches);
    builder_destroy(&self->due);
    g_free(self);
}

const struct option_spec replay_bolt_options[] = {
    {"speed", OPTION_CUSTOM, offsetof(struct replay_bolt_config, speed), .parse = parse_speed,
     .placeholder = "X|max|auto", .default_text = "auto",
     .help = "How many times faster than life a file is replayed. With auto it takes about a "
             "minute, and skips silent "
             "hours."},
    {0},
};

const struct component replay_bolt = {
    .name = "replay",
    .summary = "Waits for its input to end, then emits it in time order, paced by its own times.",
    .options = replay_bolt_options,
    .config_size = sizeof(struct replay_bolt_config),
    .describe = describe,
    .open = open_replay,
    .close = close_replay,
    .consume = consume,
    .produce = produce,
    .snapshot = save,
    .restore = restore,
};
