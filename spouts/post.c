/* Reads the journal of what has been posted. The server rings the tasks' bells when it adds to it.
 */
#include "spouts/post.h"

#include "formats/entry_reader.h"
#include "spouts/inlet.h"
#include "store/journal.h"

/* Stored. */
struct progress_mark {
    struct journal_place place;
    uint64_t position, bodies;
};

enum {
    PIECE_PROGRESS = 1,
    BYTES_PER_STEP = 256 << 10,
};

struct post_task {
    struct inlet inlet;
    char *folder;
    struct entry_reader *reader;
    GString *body;
    struct progress_mark mark, saved;
};

static bool describe(const void *pointer, const struct inflow *inflow, struct traits *traits,
                     struct error *error) {
    const struct post_spout_config *config = pointer;
    (void)inflow;
    *traits = (struct traits){.is_single = true,
                              .is_live = true,
                              .is_endless = true,
                              .identity = g_intern_static_string("posted reports"),
                              .posted = &config->read,
                              .expire_ms = config->expire_ms};
    return inlet_describe(&config->read, traits, error);
}

static void reject(void *context, enum loss loss, const char *place, const char *cause,
                   struct text record) {
    struct post_task *self = context;
    g_autofree char *origin = g_strdup_printf("POST %" G_GUINT64_FORMAT, self->mark.bodies);
    inlet_lose(&self->inlet, loss, origin, place, cause, record);
}

static void *open_post(const void *config, struct task *task, struct error *error) {
    struct post_task *self = g_new(struct post_task, 1);
    (void)error;
    *self = (struct post_task){
        .folder = g_build_filename(task_facts(task)->data_folder, POSTED_FOLDER, NULL),
        .body = g_string_new(NULL)};
    inlet_init(&self->inlet, task, &((const struct post_spout_config *)config)->read, reject);
    self->reader = entry_reader_new(&self->inlet.reading);
    return self;
}

static enum step produce(void *state, struct error *error) {
    struct post_task *self = state;
    size_t bytes = 0;
    for (struct journal_entry entry; bytes < BYTES_PER_STEP; bytes += entry.bytes.length + 1) {
        if (!journal_read(self->folder, &self->mark.place, self->body, &entry, error))
            return STEP_FAILED;
        if (!entry.bytes.bytes)
            break;
        self->mark.bodies++;
        task_set_queued_time(self->inlet.task, entry.time_ms);
        entry_reader_start(self->reader, (struct arrival){self->mark.position, entry.time_ms});
        if (entry.is_damaged)
            reject(self, LOSS_MALFORMED, "",
                   "its stored copy is damaged, or a crash cut it short before it was answered",
                   entry.bytes);
        else
            entry_reader_payload(self->reader, entry.bytes);
        self->mark.position = entry_reader_position(self->reader);
    }
    entry_reader_flush(self->reader);
    task_set_caught_up(self->inlet.task, bytes < BYTES_PER_STEP);
    return bytes > 0 ? STEP_WORKED : STEP_WAITING;
}

static void save(void *state, struct snapshot *snapshot) {
    struct post_task *self = state;
    self->saved = self->mark;
    snapshot_add_bytes(snapshot, PIECE_PROGRESS, REACH_ONE_TASK, BYTES_OF(self->saved));
    inlet_save(self, snapshot);
}

static bool restore(void *state, struct piece piece, struct error *error) {
    struct post_task *self = state;
    return piece.kind == PIECE_PROGRESS ? piece_copy(piece, &self->mark, sizeof self->mark, error)
                                        : inlet_restore(self, piece, error);
}

static bool commit(void *state, struct error *error) {
    struct post_task *self = state;
    (void)error;
    journal_trim(self->folder, self->saved.place);
    return true;
}

static void close_post(void *state) {
    struct post_task *self = state;
    entry_reader_free(self->reader);
    inlet_destroy(&self->inlet);
    g_string_free(self->body, TRUE);
    g_free(self->folder);
    g_free(self);
}

static const struct option_spec options[] = {
    SOURCE_EXPIRE_OPTION(offsetof(struct post_spout_config, expire_ms)),
    {"read", OPTION_GROUP, offsetof(struct post_spout_config, read), .group = read_option_table},
    {0},
};

const struct component post_spout = {
    .name = "post",
    .summary = "Reads the reports that are sent to the server with POST /api/reports.",
    .options = options,
    .config_size = sizeof(struct post_spout_config),
    .describe = describe,
    .open = open_post,
    .close = close_post,
    .produce = produce,
    .snapshot = save,
    .restore = restore,
    .commit = commit,
};
