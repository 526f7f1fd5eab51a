/* Stores reports in history. One thread writes what has gathered while the task gathers more, and
 * another tidies. It saves no state: a checkpoint waits until all before it is stored, and what is
 * read again after a crash is a duplicate. */
#include "bolts/archive.h"

#include "core/limits.h"
#include "store/bucket_owner.h"
#include "store/compaction.h"
#include "store/history_add.h"
#include "topology/worker.h"

#include <errno.h>

#define CANNOT_TIDY "history cannot be compacted: %s"

enum {
    GATHERED_BYTES = 160 << 20, /* Between all the tasks. More gives longer runs. */
    FEWEST_GATHERED_BYTES = 40 << 20,
    PROMPT_WRITE_MS = 300,
    PIPE_WRITE_MS = 3000,
    RETRY_MS = 1000,
    WATCH_STEP_MS = 2,
    TIDY_INTERVAL_US = G_USEC_PER_SEC,
};

/* Work for a thread. */
struct errand {
    GThread *thread;
    atomic_bool is_done;
    bool succeeded;
    struct error error;
};

struct archive_task {
    const struct archive_bolt_config *config;
    struct task *task;
    struct history *history;
    struct builder gathered,
        leaving; /* The writer has the second, which keeps what it failed to store. */
    int64_t write_due_ms;
    struct errand writer, tidier;
    uint64_t duplicates;  /* The writer's. */
    unsigned writes_owed; /* To a checkpoint. */
    bool is_failing, is_tidying_last, has_named_old_report;

    atomic_bool stops, cannot_tidy;
    GMutex stop_lock;
    GCond stop_signal;
};

static bool describe(const void *pointer, const struct inflow *inflow, struct traits *traits,
                     struct error *error) {
    const struct archive_bolt_config *config = pointer;
    (void)inflow, (void)error;
    *traits =
        (struct traits){.needs = PART_ALL,
                        .is_keyed_by_id = true,
                        .identity = g_intern_string(config->data ? config->data : "the history")};
    return true;
}

static void *write_leaving(void *state) {
    struct archive_task *self = state;
    self->writer.succeeded =
        history_add(self->history, &self->leaving, &self->duplicates, &self->writer.error);
    if (self->writer.succeeded)
        builder_recycle(&self->leaving);
    self->writer.is_done = true;
    return NULL;
}

static void *tidy_once(void *state) {
    struct archive_task *self = state;
    self->tidier.succeeded = history_tidy(self->history, self->config->retention, true,
                                          &self->stops, &self->tidier.error);
    self->tidier.is_done = true;
    return NULL;
}

static void *keep_tidy(void *state) {
    struct archive_task *self = state;
    while (!self->stops) {
        struct error error;
        bool is_well =
            history_tidy(self->history, self->config->retention, false, &self->stops, &error);
        if (!self->cannot_tidy && !is_well)
            log_line(CANNOT_TIDY, error.message);
        self->cannot_tidy = !is_well;
        g_mutex_lock(&self->stop_lock);
        if (!self->stops)
            g_cond_wait_until(&self->stop_signal, &self->stop_lock,
                              g_get_monotonic_time() +
                                  (int64_t)TIDY_INTERVAL_US * (is_well ? 1 : 30));
        g_mutex_unlock(&self->stop_lock);
    }
    return NULL;
}

static void start_errand(struct errand *errand, const char *name, GThreadFunc work,
                         struct archive_task *self) {
    errand->is_done = false;
    errand->thread = g_thread_new(name, work, self);
}

static void stop_tidier(struct archive_task *self) {
    g_mutex_lock(&self->stop_lock);
    self->stops = true;
    g_cond_signal(&self->stop_signal);
    g_mutex_unlock(&self->stop_lock);
    g_clear_pointer(&self->tidier.thread, g_thread_join);
}

static void init_rows(struct archive_task *self) {
    builder_init(&self->gathered, PART_ALL, BATCH_ROWS);
    builder_init(&self->leaving, PART_ALL, BATCH_ROWS);
}

static void destroy_rows(struct archive_task *self) {
    builder_destroy(&self->gathered);
    builder_destroy(&self->leaving);
}

static void *open_archive(const void *pointer, struct task *task, struct error *error) {
    const struct archive_bolt_config *config = pointer;
    const struct task_facts *facts = task_facts(task);
    if (!config->data && !facts->is_durable && !config->is_temporary) {
        error_set(error, ERROR_CONFIG,
                  "an archive bolt needs its option data, or the run's --data");
        return NULL;
    }
    struct history *history =
        history_open(config->data ? config->data : facts->data_folder, true, error);
    if (!history || !history_set_bucket(history, &config->bucket, facts->epoch, error)) {
        history_close(history);
        return NULL;
    }
    struct archive_task *self = g_new(struct archive_task, 1);
    *self = (struct archive_task){config, task, history};
    init_rows(self);
    g_mutex_init(&self->stop_lock);
    g_cond_init(&self->stop_signal);
    if (facts->index == 0 && (!config->is_import || facts->inflow.is_endless))
        start_errand(&self->tidier, "tidier", keep_tidy, self);
    return self;
}

static size_t rows_left(const struct archive_task *self) {
    return self->gathered.batch.count + (self->writer.thread ? 1 : self->leaving.batch.count);
}

static void start_write(struct archive_task *self) {
    if (self->leaving.batch.count == 0) {
        struct builder emptied = self->leaving;
        self->leaving = self->gathered;
        self->gathered = emptied;
    }
    start_errand(&self->writer, "writer", write_leaving, self);
}

static void leave_out(struct archive_task *self) {
    struct task_gauges *gauges = task_gauges(self->task);
    if (gauges->unstored == 0)
        log_line("history will lack some reports, but the map will not: %s",
                 self->writer.error.message);
    gauges->unstored += self->leaving.batch.count;
    builder_recycle(&self->leaving);
}

/* With checkpoints, a failure stops the intake until a write works again. Without, it is the end.
 */
static bool finish_write(struct archive_task *self, struct error *error) {
    g_clear_pointer(&self->writer.thread, g_thread_join);
    bool succeeded = self->writer.succeeded || self->config->is_temporary;
    if (succeeded && !self->writer.succeeded)
        leave_out(self);
    task_gauges(self->task)->duplicates += self->duplicates;
    if (self->config->is_import)
        task_pass_over_many(self->task, LOSS_DUPLICATE, self->duplicates);
    self->duplicates = 0;
    if (!succeeded &&
        (!task_facts(self->task)->store_id ||
         (self->writer.error.kind != ERROR_IO && !task_facts(self->task)->inflow.is_endless))) {
        *error = self->writer.error;
        return false;
    }
    if (!succeeded && !self->is_failing)
        log_line("%s", self->writer.error.message);
    if ((self->is_failing = !succeeded))
        self->write_due_ms = clock_steady_ms() + RETRY_MS;
    if (self->writes_owed > 0 && (self->writes_owed = succeeded ? self->writes_owed - 1 : 0) == 0)
        task_release_checkpoint(self->task, succeeded ? 0 : ECANCELED);
    return true;
}

static bool attend(void *state, int64_t *timeout_ms, struct error *error) {
    struct archive_task *self = state;
    task_gauges(self->task)->cannot_tidy = self->cannot_tidy;
    if (self->writer.thread && self->writer.is_done && !finish_write(self, error))
        return false;
    int64_t wait_ms = self->writes_owed > 0 ? 0 : self->write_due_ms - clock_steady_ms();
    if (!self->writer.thread && (self->writes_owed > 0 || (rows_left(self) > 0 && wait_ms <= 0)))
        start_write(self);
    if (rows_left(self) > 0)
        *timeout_ms = MIN(*timeout_ms, self->writer.thread ? WATCH_STEP_MS : wait_ms);
    return true;
}

/* Every row has a cell for every field, so one wide record can multiply what has gathered. */
static bool has_room(const struct archive_task *self, const struct batch *batch) {
    const struct batch *gathered = &self->gathered.batch;
    size_t fields = gathered->field_count;
    for (size_t i = 0; i < batch->field_count; i++)
        fields += !builder_has_field(&self->gathered, batch->fields[i].name);
    return gathered->count == 0 ||
           (fields <= LIMIT_PACKED_FIELDS &&
            (gathered->count + batch->count) * builder_row_bytes(fields) + gathered->heap.length <
                MAX(GATHERED_BYTES / task_facts(self->task)->count, FEWEST_GATHERED_BYTES));
}

static bool make_room(struct archive_task *self, struct error *error) {
    for (; self->writer.thread && !self->writer.is_done; g_usleep(WATCH_STEP_MS * 500))
        task_show_life(self->task);
    if (self->writer.thread && !finish_write(self, error))
        return false;
    if (!self->is_failing)
        start_write(self);
    return true;
}

static int64_t write_delay_ms(const struct archive_task *self) {
    const struct inflow *inflow = &task_facts(self->task)->inflow;
    bool can_wait = self->config->is_import || self->config->is_temporary;
    return !can_wait || inflow->is_endless           ? PROMPT_WRITE_MS
           : strstr(inflow->identity, PIPE_IDENTITY) ? PIPE_WRITE_MS
                                                     : DURATION_FOREVER_MS;
}

/* A server's retention works unseen, so a feed with old dates would just leave history empty. */
static void name_old_report(struct archive_task *self, const struct batch *batch) {
    int64_t age_ms = self->config->retention.age_ms, time_ms = batch->times_ms[0];
    if (!age_ms || self->has_named_old_report || time_ms == TIME_NONE ||
        time_ms >= clock_wall_ms() - age_ms)
        return;
    self->has_named_old_report = true;
    log_line("some reports are older than --keep-for when they arrive (one by %" G_GINT64_FORMAT
             " days), so history will not keep them",
             (clock_wall_ms() - age_ms - time_ms) / DAY_MS);
}

static bool consume(void *state, const struct batch *batch, struct error *error) {
    struct archive_task *self = state;
    if (!has_room(self, batch) && !make_room(self, error))
        return false;
    if (self->gathered.batch.count == 0 && !self->is_failing)
        self->write_due_ms = clock_steady_ms() + write_delay_ms(self);
    if (self->config->is_served && batch->count > 0)
        name_old_report(self, batch);
    builder_append(&self->gathered, batch, NULL, 0, batch->count);
    return true;
}

static enum step produce(void *state, struct error *error) {
    struct archive_task *self = state;
    const struct task_facts *facts = task_facts(self->task);
    task_wait(self->task, -1, WATCH_STEP_MS);
    if (self->is_failing && !task_is_taking_in(self->task) && facts->inflow.is_endless) {
        *error = self->writer.error;
        return STEP_FAILED;
    }
    self->write_due_ms = self->is_failing ? self->write_due_ms : 0;
    if (rows_left(self) > 0)
        return STEP_WAITING;
    /* A failure here ends the other tasks before they have stored all, so the bucket must cause
     * none. The import command tidies such a history itself, afterwards. */
    bool has_bucket = bucket_is_set(history_folder(self->history));
    if (facts->inflow.is_endless || self->config->is_served ||
        (has_bucket && self->config->is_import))
        return STEP_FINISHED;
    if (!self->is_tidying_last) {
        stop_tidier(self);
        destroy_rows(self); /* Merging can use their memory. */
        init_rows(self);
        self->stops = false;
        self->is_tidying_last = true;
        start_errand(&self->tidier, "tidier", tidy_once, self);
    }
    if (!self->tidier.is_done)
        return STEP_WAITING;
    if (!self->tidier.succeeded && has_bucket)
        log_line(CANNOT_TIDY, self->tidier.error.message);
    *error = self->tidier.error;
    return self->tidier.succeeded || has_bucket ? STEP_FINISHED : STEP_FAILED;
}

static void save(void *state, struct snapshot *snapshot) {
    struct archive_task *self = state;
    (void)snapshot;
    self->writes_owed =
        (self->gathered.batch.count > 0) + (self->writer.thread || self->leaving.batch.count > 0);
    if (self->writes_owed > 0)
        task_hold_checkpoint(self->task);
}

static void close_archive(void *state) {
    struct archive_task *self = state;
    stop_tidier(self);
    g_clear_pointer(&self->writer.thread, g_thread_join);
    destroy_rows(self);
    g_mutex_clear(&self->stop_lock);
    g_cond_clear(&self->stop_signal);
    history_close(self->history);
    g_free(self);
}

const struct node *archive_find_temporary(const struct topology *topology) {
    EACH_NODE (node, topology)
        if (node->component == &archive_bolt &&
            ((const struct archive_bolt_config *)node->config)->is_temporary)
            return node;
    return NULL;
}

bool archive_has_all(const struct run *run, const struct node *archive) {
    for (unsigned i = 0; i < archive->parallelism; i++) {
        struct task_status status = board_read(run->board, archive->first_task + i);
        if (status.state != TASK_FINISHED || status.gauges.duplicates + status.gauges.unstored > 0)
            return false;
    }
    return true;
}

static const struct option_spec options[] = {
    {"data", OPTION_TEXT, offsetof(struct archive_bolt_config, data), .placeholder = "DIR",
     .help = "The data directory whose history it adds to. By default that of the run."},
    {"retention", OPTION_GROUP, offsetof(struct archive_bolt_config, retention),
     .group = retention_option_table},
    {"bucket", OPTION_GROUP, offsetof(struct archive_bolt_config, bucket),
     .group = bucket_option_table},
    {0},
};

const struct component archive_bolt = {
    .name = "archive",
    .summary = "Stores the reports that reach it in a history.",
    .options = options,
    .config_size = sizeof(struct archive_bolt_config),
    .describe = describe,
    .open = open_archive,
    .close = close_archive,
    .consume = consume,
    .attend = attend,
    .produce = produce,
    .snapshot = save,
};
