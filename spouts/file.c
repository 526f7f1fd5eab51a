/* Reads files one after another. Its tasks take blocks in turn from one shared cursor, so a single
 * file keeps every core busy. */
#include "spouts/file.h"

#include "formats/file_reader.h"
#include "io/source.h"

struct shared {
    size_t file;
    uint64_t bytes_before; /* Of the earlier files. */
    struct file_cursor cursor;
    bool has_reports;
    struct error first_rejection;
};

struct file_task {
    const struct file_spout_config *config;
    struct task *task;
    uint64_t total_bytes;
    size_t file;
    struct file_reader *reader;
    struct shared *unproven; /* While it parses a file that has given no report yet. */
};

static bool can_share(const struct file_spout_config *config) {
    uint64_t size_bytes;
    for (guint i = 0; i < config->paths->len; i++)
        if (!source_is_seekable(config->paths->pdata[i], config->read.encoding, &size_bytes))
            return false;
    return true;
}

static bool describe(const void *pointer, const struct inflow *inflow, struct traits *traits,
                     struct error *error) {
    const struct file_spout_config *config = pointer;
    (void)inflow;
    *traits = (struct traits){.gives = PART_ALL,
                              .is_single = !can_share(config),
                              .is_live = config->is_live,
                              .is_endless = config->is_live,
                              .shared_bytes = sizeof(struct shared)};
    return config->paths->len > 0 || error_set(error, ERROR_CONFIG, "path: must name a file");
}

static void emit(void *context, const struct batch *batch) {
    struct file_task *self = context;
    if (self->unproven)
        self->unproven->has_reports = true;
    task_emit(self->task, batch);
}

static void reject(void *context, enum loss loss, const char *place, const char *cause,
                   struct text record) {
    struct file_task *self = context;
    (void)record;
    if (self->unproven && !self->unproven->first_rejection.kind)
        error_set(&self->unproven->first_rejection, ERROR_INPUT,
                  "%s: %s; no record of this file can be read", place, cause);
    if (task_lose(self->task, loss))
        log_line("%s: %s", place, cause);
}

static void *open_files(const void *config, struct task *task, struct error *error) {
    (void)error;
    struct file_task *self = g_new(struct file_task, 1);
    *self = (struct file_task){.config = config, .task = task};
    for (guint i = 0; i < self->config->paths->len; i++) {
        uint64_t size_bytes;
        source_is_seekable(self->config->paths->pdata[i], NULL, &size_bytes);
        self->total_bytes += size_bytes;
    }
    return self;
}

static enum step take_block(struct file_task *self, struct shared *shared, struct error *error) {
    const struct task_facts *facts = task_facts(self->task);
    for (; shared->file < self->config->paths->len;) {
        if (!self->reader || self->file != shared->file) {
            file_reader_close(self->reader);
            self->file = shared->file;
            self->reader = file_reader_open(self->config->paths->pdata[self->file],
                                            &self->config->read, facts->output_parts, facts->source,
                                            (struct file_reader_output){self, emit, reject}, error);
            if (!self->reader)
                return STEP_FAILED;
        }
        enum file_outcome outcome = file_reader_take(self->reader, &shared->cursor, error);
        if (outcome != FILE_ENDED)
            return outcome == FILE_BLOCK     ? STEP_WORKED
                   : outcome == FILE_WAITING ? STEP_WAITING
                                             : STEP_FAILED;
        if (!shared->has_reports && shared->first_rejection.kind) {
            *error = shared->first_rejection;
            return STEP_FAILED;
        }
        *shared = (struct shared){.file = shared->file + 1,
                                  .bytes_before = shared->bytes_before + shared->cursor.offset};
    }
    return STEP_FINISHED;
}

static enum step produce(void *state, struct error *error) {
    struct file_task *self = state;
    struct shared *shared = task_lock_shared(self->task);
    enum step step = take_block(self, shared, error);
    uint64_t bytes_before = shared->bytes_before, bytes_done = bytes_before + shared->cursor.offset;
    /* Until a file has given a report, its blocks are parsed under the lock, so that whoever meets
     * its end knows whether it gave any. */
    self->unproven = shared->has_reports ? NULL : shared;
    if (!self->unproven)
        task_unlock_shared(self->task);
    if (self->config->is_live)
        task_set_caught_up(self->task, step == STEP_WAITING);
    if (step == STEP_WORKED)
        file_reader_parse(self->reader, bytes_before,
                          self->config->is_live ? clock_wall_ms() : TIME_NONE);
    else if (step == STEP_WAITING)
        task_wait(self->task, file_reader_descriptor(self->reader),
                  file_reader_timeout_ms(self->reader));
    if (self->unproven)
        task_unlock_shared(self->task);
    if (self->total_bytes > 0)
        task_set_fraction_done(self->task, (double)bytes_done / (double)self->total_bytes);
    return step;
}

static void close_files(void *state) {
    struct file_task *self = state;
    file_reader_close(self->reader);
    g_free(self);
}

static const struct option_spec options[] = {
    {"path", OPTION_TEXTS, offsetof(struct file_spout_config, paths), .placeholder = "FILE",
     .required = true, .help = "A file, - for standard input, or a list of them."},
    {"live", OPTION_FLAG, offsetof(struct file_spout_config, is_live),
     .help = "Treat a pipe as a live feed: untimed reports get their arrival time, and time runs "
             "on while it is silent."},
    {"read", OPTION_GROUP, offsetof(struct file_spout_config, read), .group = read_option_table},
    {0},
};

const struct component file_spout = {
    .name = "file",
    .summary = "Reads reports from files or standard input. Its tasks share the work, unless one "
               "of the files is a pipe or has an encoding.",
    .options = options,
    .config_size = sizeof(struct file_spout_config),
    .describe = describe,
    .open = open_files,
    .close = close_files,
    .produce = produce,
};
