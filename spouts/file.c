/* Reads files one after another. Its tasks take blocks in turn from one shared cursor, so a single
 * file keeps every core busy. */
#include "spouts/file.h"

#include "core/arithmetic.h"
#include "formats/file_reader.h"
#include "formats/header_fields.h"
#include "io/pipe_copy.h"
#include "spouts/inlet.h"
#include "topology/task_place.h"

#include <sys/stat.h>

/* Stored in checkpoints. */
struct place {
    uint64_t file;
    uint64_t bytes_before; /* Of the earlier files. */
    uint64_t has_reports;
    struct file_cursor cursor;
};

struct place_in_copies {
    uint64_t copies_id;
    struct place place;
};

enum {
    PIECE_PLACE = 1,
    PIECE_PLACE_IN_COPIES = 2,
    HINT_AFTER_MS = 2000,
    TURN_STEP_MS = 10,
};

/* What a new task needs in order to pick up a live pipe in mid-flow. */
struct lasting {
    bool is_open, has_hinted;
    uint32_t date_order; /* As in a cursor. */
    size_t length;
    char head[PIPE_HEAD_BYTES];
};

struct shared {
    bool is_placed;
    struct place place;
    struct error first_rejection;
};

struct file_task {
    struct inlet inlet;
    const struct file_spout_config *config;
    uint64_t total_bytes,
        earlier_bytes; /* As stored: of all files, and of the first `sized_files`. */
    size_t file, sized_files;
    struct file_reader *reader;
    struct place resumed; /* The earliest that a task saved. */
    struct place saved;
    int64_t opened_ms;
    bool has_resumed, is_piped, awaits_turn;
    struct shared *unproven; /* While it parses a file that has given no report yet. */
};

static bool all_are_files(const struct file_spout_config *config) {
    uint64_t size_bytes;
    for (guint i = 0; i < config->paths->len; i++)
        if (!source_is_file(config->paths->pdata[i], &size_bytes))
            return false;
    return true;
}

/* A file that has changed is another file. */
static const char *identify(const struct file_spout_config *config) {
    g_autoptr(GString) identity = g_string_new(NULL);
    for (guint i = 0; i < config->paths->len; i++) {
        g_autofree char *path = g_canonicalize_filename(config->paths->pdata[i], NULL);
        g_autofree char *name = g_filename_display_name(path);
        g_autofree char *file =
            g_build_filename(path, source_is_replica(path) ? REPLICA_FILE_NAME : NULL, NULL);
        struct stat status;
        g_string_append(identity, i > 0 ? " + " : "");
        if (stat(file, &status) == 0 && S_ISREG(status.st_mode))
            g_string_append_printf(identity, "%s of %jd bytes at %jd.%09ld", name,
                                   (intmax_t)status.st_size, (intmax_t)status.st_mtim.tv_sec,
                                   status.st_mtim.tv_nsec);
        else
            g_string_append(identity, PIPE_IDENTITY);
    }
    return g_intern_string(identity->str);
}

static bool prepare(void *pointer, struct error *error) {
    struct file_spout_config *config = pointer;
    (void)error;
    config->fields =
        all_are_files(config) ? header_fields_read(config->paths, &config->read) : NULL;
    return true;
}

static bool keep_input(void *pointer, struct error *error) {
    struct file_spout_config *config = pointer;
    config->copies = g_ptr_array_new();
    config->copies_id = random_word();
    for (guint i = 0; i < config->paths->len; i++) {
        const char *path = config->paths->pdata[i];
        bool is_file = source_is_file(path, &(uint64_t){0});
        g_ptr_array_add(config->copies, is_file ? NULL : source_start_copy(path, error));
        if (!is_file && !config->copies->pdata[i])
            return false;
    }
    return true;
}

static void release(void *pointer) {
    struct file_spout_config *config = pointer;
    g_strfreev(config->fields);
    for (guint i = 0; config->copies && i < config->copies->len; i++)
        pipe_copy_free(config->copies->pdata[i]);
    g_clear_pointer(&config->copies, g_ptr_array_unref);
}

static bool describe(const void *pointer, const struct inflow *inflow, struct traits *traits,
                     struct error *error) {
    const struct file_spout_config *config = pointer;
    (void)inflow;
    *traits = (struct traits){.is_single = !all_are_files(config),
                              .cannot_replay = !all_are_files(config),
                              .expire_ms = config->expire_ms,
                              .identity = identify(config),
                              .paths = config->paths,
                              .fields = (const void *)config->fields,
                              .lasting_bytes = sizeof(struct lasting),
                              .is_live = config->is_live,
                              .is_endless = config->is_live,
                              .shared_bytes = sizeof(struct shared)};
    return (config->paths->len > 0 || error_set(error, ERROR_CONFIG, "path: must name a file")) &&
           inlet_describe(&config->read, traits, error);
}

/* A join takes ids and order only to pass them on, and so does without them. */
static bool is_tracked(const struct task *task) {
    bool is_needed = false;
    EACH_NODE (node, task_place(task).topology)
        is_needed |= !node->component->sides && !(~node->traits.needs & (PART_TRACK | PART_ORDER));
    return is_needed && (task_facts(task)->output_parts & PART_ORDER);
}

/* Points may lack these, but more often a column has an unusual name. */
static void hint_at_missing_fields(const struct file_task *self, const struct batch *batch) {
    const char *path = self->config->paths->pdata[self->file];
    bool has_times = false;
    for (size_t row = 0; row < batch->count; row++)
        has_times |= !(batch->flags[row] & REPORT_UNTIMED);
    if (!column_is_used(&batch->ids, batch->count))
        log_line("%s: no id found, so each record is a target of its own; --id names the field",
                 path);
    if (!has_times && !self->config->is_live)
        log_line("%s: no time found, so records count in file order; --time names the field", path);
}

static void emit(void *context, const struct batch *batch) {
    struct file_task *self = context;
    if (self->unproven && !self->unproven->place.has_reports) {
        self->unproven->place.has_reports = true;
        if (batch->points && is_tracked(self->inlet.task))
            hint_at_missing_fields(self, batch);
    }
    task_emit(self->inlet.task, batch);
}

static const char *name_of_file(const struct file_task *self) {
    return source_name(file_reader_source(self->reader));
}

static void reject(void *context, enum loss loss, const char *line, const char *cause,
                   struct text record) {
    struct file_task *self = context;
    g_autofree char *place = g_strconcat(name_of_file(self), ": ", line, NULL);
    if (self->unproven && !self->unproven->first_rejection.kind)
        error_set(&self->unproven->first_rejection, ERROR_INPUT,
                  "%s: %s; no record of this file can be read", place, cause);
    task_lose(self->inlet.task, loss, place, cause, record);
}

static void *open_files(const void *config, struct task *task, struct error *error) {
    (void)error;
    struct file_task *self = g_new(struct file_task, 1);
    *self = (struct file_task){
        .config = config, .opened_ms = clock_steady_ms(), .is_piped = !all_are_files(config)};
    inlet_init(&self->inlet, task, &self->config->read, reject);
    self->inlet.reading.output.emit = emit;
    return self;
}

/* By the stored bytes, which are fewer than those read if a file is compressed. */
static double fraction_done(struct file_task *self, uint64_t offset) {
    uint64_t size_bytes;
    for (guint i = self->total_bytes ? self->config->paths->len : 0; i < self->config->paths->len;
         i++)
        self->total_bytes +=
            source_is_file(self->config->paths->pdata[i], &size_bytes) ? size_bytes : 0;
    for (; self->sized_files < self->file; self->sized_files++)
        self->earlier_bytes +=
            source_is_file(self->config->paths->pdata[self->sized_files], &size_bytes) ? size_bytes
                                                                                       : 0;
    return (double)(self->earlier_bytes +
                    source_stored_offset(file_reader_source(self->reader), offset)) /
           (double)MAX(self->total_bytes, 1);
}

/* The first task to get here puts the cursor where the checkpoint had it. */
static struct shared *lock_cursor(struct file_task *self) {
    struct shared *shared = task_lock_shared(self->inlet.task);
    if (!shared->is_placed)
        shared->place = self->resumed;
    shared->is_placed = true;
    return shared;
}

static void rejoin_pipe(struct file_task *self, struct file_cursor *cursor) {
    struct lasting *lasting = task_lasting(self->inlet.task);
    if (!lasting->is_open)
        return;
    log_line(
        "a pipe cannot be read again, so what came through it since the last checkpoint is lost; "
        "send it through Redis to lose nothing");
    file_reader_rejoin(self->reader, (struct text){lasting->head, lasting->length});
    cursor->date_order = lasting->date_order;
}

/* Also while the reader waits, since what it has taken from the pipe does not come again. */
static void remember_pipe(struct file_task *self, const struct file_cursor *cursor) {
    struct lasting *lasting = task_lasting(self->inlet.task);
    struct text head = file_reader_head(self->reader);
    if (head.length > lasting->length) {
        memcpy(lasting->head, head.bytes, head.length);
        lasting->length = head.length;
    }
    lasting->date_order = cursor->date_order;
    lasting->is_open |= head.length > 0 || cursor->offset > 0;
}

static bool open_file(struct file_task *self, struct place *place, struct error *error) {
    size_t file = place->file;
    const char *path = self->config->paths->pdata[file], *encoding = self->config->read.encoding;
    struct pipe_copy *copy = self->config->copies ? self->config->copies->pdata[file] : NULL;
    struct source *source =
        copy ? source_of_copy(copy, path, encoding) : source_open(path, encoding, error);
    if (!source)
        return false;
    file_reader_free(self->reader);
    self->file = file;
    self->reader = file_reader_new(source, self->config->is_live ? FILE_LIVE : FILE_STORED,
                                   &self->inlet.reading);
    if (self->is_piped && !copy && self->config->paths->len == 1)
        rejoin_pipe(self, &place->cursor);
    return true;
}

/* A file that cannot be shared is the first task's. The others wait for the next. */
static enum file_outcome take_own_block(struct file_task *self, struct file_cursor *cursor,
                                        struct error *error) {
    enum file_outcome outcome = file_reader_start(self->reader, cursor, error);
    self->awaits_turn = outcome == FILE_BLOCK && task_facts(self->inlet.task)->index > 0 &&
                        !file_reader_can_share(self->reader);
    if (outcome == FILE_BLOCK)
        outcome = self->awaits_turn ? FILE_WAITING : file_reader_take(self->reader, cursor, error);
    if (outcome != FILE_FAILED && self->is_piped)
        remember_pipe(self, cursor);
    if (outcome == FILE_FAILED && error->kind != ERROR_IO)
        error_prefix(error, "%s", name_of_file(self));
    return outcome;
}

static enum step take_block(struct file_task *self, struct shared *shared, struct error *error) {
    struct place *place = &shared->place;
    while (place->file < self->config->paths->len) {
        if ((!self->reader || self->file != place->file) && !open_file(self, place, error))
            return STEP_FAILED;
        enum file_outcome outcome = take_own_block(self, &place->cursor, error);
        if (outcome == FILE_WAITING)
            return self->awaits_turn && place->file + 1 == self->config->paths->len ? STEP_FINISHED
                                                                                    : STEP_WAITING;
        if (outcome != FILE_ENDED)
            return outcome == FILE_BLOCK ? STEP_WORKED : STEP_FAILED;
        if (!place->has_reports && shared->first_rejection.kind) {
            *error = shared->first_rejection;
            return STEP_FAILED;
        }
        *place = (struct place){place->file + 1, place->bytes_before + place->cursor.offset};
        shared->first_rejection.kind = ERROR_NONE;
    }
    return STEP_FINISHED;
}

/* Whoever follows a pipe that never ends would otherwise wait in vain. */
static void hint_at_held_output(struct file_task *self) {
    struct lasting *lasting = task_lasting(self->inlet.task);
    if (lasting->has_hinted || clock_steady_ms() < self->opened_ms + HINT_AFTER_MS)
        return;
    lasting->has_hinted = true;
    EACH_NODE (node, task_place(self->inlet.task).topology)
        if (node->traits.writes_standard_output && !node->facts.inflow.is_endless) {
            log_line(
                "standard output is written when %s ends, so that a crash of your code "
                "repeats nothing; to have it every second, give \"%s\" the option \"live\": true",
                name_of_file(self), task_place(self->inlet.task).node->id);
            return;
        }
}

static enum step produce(void *state, struct error *error) {
    struct file_task *self = state;
    struct task *task = self->inlet.task;
    struct shared *shared = lock_cursor(self);
    if (task_owes_checkpoint(task)) {
        task_unlock_shared(task);
        return STEP_WORKED;
    }
    enum step step = take_block(self, shared, error);
    struct place place = shared->place;
    /* Until a file has given a report, its blocks are parsed under the lock, so that whoever meets
     * its end knows whether it gave any. */
    self->unproven = place.has_reports ? NULL : shared;
    if (!self->unproven)
        task_unlock_shared(task);
    if (self->config->is_live)
        task_set_caught_up(task, step == STEP_WAITING);
    if (step == STEP_WORKED)
        file_reader_parse(
            self->reader,
            &(struct arrival){place.bytes_before + file_reader_block_offset(self->reader),
                              self->config->is_live ? clock_wall_ms() : TIME_NONE});
    else if (step == STEP_WAITING && self->awaits_turn)
        task_wait(task, -1, TURN_STEP_MS);
    else if (step == STEP_WAITING)
        task_wait(task, source_descriptor(file_reader_source(self->reader)),
                  file_reader_timeout_ms(self->reader));
    if (self->unproven)
        task_unlock_shared(task);
    if (self->config->copies && !self->config->is_live &&
        (step == STEP_WORKED || step == STEP_WAITING))
        hint_at_held_output(self);
    if (!self->is_piped)
        task_gauges(task)->fraction_done =
            step == STEP_WORKED ? fraction_done(self, place.cursor.offset) : step == STEP_FINISHED;
    return step;
}

static void save(void *state, struct snapshot *snapshot) {
    struct file_task *self = state;
    struct place place = lock_cursor(self)->place;
    task_unlock_shared(self->inlet.task);
    struct place_in_copies copied = {self->config->copies_id, self->saved = place};
    if (!self->is_piped)
        snapshot_add_bytes(snapshot, PIECE_PLACE, REACH_EVERY_TASK, BYTES_OF(place));
    else if (self->config->copies)
        snapshot_add_bytes(snapshot, PIECE_PLACE_IN_COPIES, REACH_EVERY_TASK, BYTES_OF(copied));
    inlet_save(self, snapshot);
}

static bool commit(void *state, struct error *error) {
    struct file_task *self = state;
    (void)error;
    if (self->reader && self->file == self->saved.file)
        file_reader_forget(self->reader, self->saved.cursor.offset);
    return true;
}

static bool restore_in_copies(struct file_task *self, struct piece piece, struct error *error) {
    struct place_in_copies copied;
    if (!piece_copy(piece, &copied, sizeof copied, error))
        return false;
    if (self->config->copies && copied.copies_id == self->config->copies_id)
        self->resumed = copied.place;
    return true;
}

/* No task took a block between the request for the checkpoint and its own snapshot, so the earliest
 * place is where all that came before ends. */
static bool restore(void *state, struct piece piece, struct error *error) {
    struct file_task *self = state;
    struct place place;
    if (piece.kind == PIECE_PLACE_IN_COPIES)
        return restore_in_copies(self, piece, error);
    if (piece.kind != PIECE_PLACE)
        return inlet_restore(self, piece, error);
    if (!piece_copy(piece, &place, sizeof place, error))
        return false;
    if (!self->has_resumed || place.file < self->resumed.file ||
        (place.file == self->resumed.file && place.cursor.offset < self->resumed.cursor.offset))
        self->resumed = place;
    return self->has_resumed = true;
}

static void close_files(void *state) {
    struct file_task *self = state;
    file_reader_free(self->reader);
    inlet_destroy(&self->inlet);
    g_free(self);
}

static const struct option_spec options[] = {
    {"path", OPTION_TEXTS, offsetof(struct file_spout_config, paths), .placeholder = "FILE",
     .required = true, .help = "A file, - for standard input, or a list of them."},
    {"live", OPTION_FLAG, offsetof(struct file_spout_config, is_live),
     .help = "Treat a pipe as a live feed: untimed reports get their arrival time, and time runs "
             "on while it is silent."},
    SOURCE_EXPIRE_OPTION(offsetof(struct file_spout_config, expire_ms)),
    {"read", OPTION_GROUP, offsetof(struct file_spout_config, read), .group = read_option_table},
    {0},
};

const struct component file_spout = {
    .name = "file",
    .summary = "Reads reports from files or standard input. Its tasks share the work on "
               "uncompressed CSV, JSON lines and packed batches. A pipe needs a spout of one task.",
    .options = options,
    .config_size = sizeof(struct file_spout_config),
    .prepare = prepare,
    .release = release,
    .keep_input = keep_input,
    .describe = describe,
    .open = open_files,
    .close = close_files,
    .produce = produce,
    .snapshot = save,
    .restore = restore,
    .commit = commit,
};
