/* Puts records in a Redis queue, an entry for each batch and partition. Where a crash could bring
 * them again, they are held back first: each batch as its stamp and its packed bytes. */
#include "bolts/queue.h"

#include "core/time.h"
#include "formats/packed.h"
#include "formats/writers.h"
#include "io/held_output.h"
#include "io/queue_writer.h"
#include "topology/task_place.h"

#include <errno.h>

enum {
    ENTRIES_PACKED,
    ENTRIES_JSONL,
};

enum {
    ENDING_PATIENCE_MS = 3000,
    PIECE_PART = 1, /* A uint64_t: the last that is held. */
};

struct queue_task {
    const struct queue_bolt_config *config;
    struct task *task;
    struct queue_writer *writer;
    struct queue_stamp stamp;
    struct held_output *held; /* Or NULL. */
    uint64_t saved_part;
    GString *bytes;
    bool has_ended;
    int64_t gives_up_ms; /* Zero unless the run is ending. */
};

static bool describe(const void *pointer, const struct inflow *inflow, struct traits *traits,
                     struct error *error) {
    const struct queue_bolt_config *config = pointer;
    (void)error;
    *traits = (struct traits){.needs = inflow->parts & PART_REPORT,
                              .is_keyed_by_id =
                                  config->queue.partition_count > 0 && (inflow->parts & PART_TRACK),
                              .writes_queue = true,
                              .lasting_bytes = LIMIT_PARALLELISM * sizeof(struct held_progress),
                              .identity = redis_identity(&config->queue, false)};
    return true;
}

static bool gives_up(void *state) {
    struct queue_task *self = state;
    task_show_life(self->task);
    if (task_is_taking_in(self->task))
        self->gives_up_ms = 0;
    else if (!self->gives_up_ms)
        self->gives_up_ms = clock_steady_ms() + ENDING_PATIENCE_MS;
    return self->gives_up_ms && clock_steady_ms() >= self->gives_up_ms;
}

static bool send_batch(struct queue_task *self, const struct batch *batch, struct queue_stamp stamp,
                       struct error *error) {
    task_show_life(self->task);
    if (queue_writer_send_once(self->writer, batch, stamp, error))
        return true;
    error->kind = ERROR_IO;
    return error_prefix(error, "some records were not sent");
}

static bool send_held(void *state, int file, struct transfer *sending, struct error *error) {
    g_autoptr(GError) failure = NULL;
    g_autoptr(GMappedFile) part = g_mapped_file_new_from_fd(file, FALSE, &failure);
    (void)sending;
    if (!part)
        return error_set(error, ERROR_IO, "%s", failure->message);
    struct text rest = mapped_text(part);
    struct packed_view view = {0};
    struct queue_stamp stamp;
    bool is_sent = true;
    while (is_sent && text_take_bytes(&rest, &stamp, sizeof stamp)) {
        struct text packed = {rest.bytes, MIN(packed_claimed_size(rest), rest.length)};
        is_sent = (packed_open(&view, packed, error) || error_prefix(error, "its held records")) &&
                  send_batch(state, &view.batch, stamp, error);
        rest = text_after(rest, packed.length);
    }
    packed_view_destroy(&view);
    return is_sent;
}

static struct held_output *hold(struct queue_task *self, unsigned index, struct error *error) {
    return held_output_new(task_held_setup(self->task, index),
                           (struct held_outlet){send_held, self}, error);
}

/* With no checkpoints it waits for the end, which is worth it only where crashes are expected. */
static bool must_hold(struct task *task) {
    const struct task_facts *facts = task_facts(task);
    return task_place(task).has_checkpoints ||
           (facts->is_with_own_code && !facts->inflow.is_endless);
}

static void close_queue(void *state) {
    struct queue_task *self = state;
    /* The next run may send held batches again, and must find their stamps. */
    if (self->writer && !(self->held && task_facts(self->task)->store_id) && self->has_ended)
        queue_writer_retire(self->writer);
    queue_writer_close(self->writer);
    held_output_free(self->held);
    g_string_free(self->bytes, TRUE);
    g_free(self);
}

static void *open_queue(const void *config, struct task *task, struct error *error) {
    const struct task_facts *facts = task_facts(task);
    struct queue_task *self = g_new(struct queue_task, 1);
    *self =
        (struct queue_task){config, task, .stamp = queue_stamp_new(), .bytes = g_string_new(NULL)};
    self->writer = queue_writer_open(
        &self->config->queue,
        self->config->format == ENTRIES_JSONL ? jsonl_write : packed_export_reports,
        (struct queue_patience){facts->inflow.is_endless, gives_up, self}, error);
    if (self->writer && (!must_hold(task) || (self->held = hold(self, facts->index, error))))
        return self;
    error->kind = ERROR_IO;
    close_queue(self);
    return NULL;
}

static bool consume(void *state, const struct batch *batch, struct error *error) {
    struct queue_task *self = state;
    self->stamp.serial++;
    if (self->held) {
        buffer_append(g_string_truncate(self->bytes, 0), BYTES_OF(self->stamp));
        packed_append(self->bytes, batch, PART_REPORT);
        return held_output_write(self->held, buffer_text(self->bytes), error);
    }
    if (task_facts(self->task)->inflow.is_read_again)
        task_will_write(self->task);
    return send_batch(self, batch, self->stamp, error);
}

static enum step produce(void *state, struct error *error) {
    struct queue_task *self = state;
    self->has_ended = true;
    /* From the beginning again, the tasks would share the records out differently. */
    if (self->held && !task_place(self->task).has_checkpoints && task_facts(self->task)->count > 1)
        task_will_write(self->task);
    return !self->held || held_output_finish(self->held, error) ? STEP_FINISHED : STEP_FAILED;
}

static void save(void *state, struct snapshot *snapshot) {
    struct queue_task *self = state;
    if (!held_output_mark(self->held, &self->saved_part))
        snapshot_fail(snapshot, errno);
    snapshot_add_bytes(snapshot, PIECE_PART, REACH_ONE_TASK, BYTES_OF(self->saved_part));
}

/* It also sends what was left by tasks that there no longer are. */
static bool restore(void *state, struct piece piece, struct error *error) {
    struct queue_task *self = state;
    uint64_t part;
    if (!piece_copy(piece, &part, sizeof part, error))
        return false;
    if (piece.task == task_facts(self->task)->index)
        return held_output_resume(self->held, part, error);
    struct held_output *left = hold(self, piece.task, error);
    bool is_sent = left && held_output_resume(left, part, error);
    held_output_free(left);
    return is_sent;
}

static bool commit(void *state, struct error *error) {
    struct queue_task *self = state;
    return held_output_publish(self->held, self->saved_part, error);
}

const struct option_spec queue_bolt_options[] = {
    {"to", OPTION_CUSTOM, offsetof(struct queue_bolt_config, queue), .parse = queue_writer_parse,
     .placeholder = "REDIS_URL", .required = true,
     .help = "The server, and the stream or list on it, such as redis://localhost?stream=reports."},
    {"format", OPTION_CHOICE, offsetof(struct queue_bolt_config, format),
     .choices = (const char *[]){"packed", "jsonl", NULL}, .default_text = "packed",
     .help =
         "What the entries hold. Only packed ones tell aircraft from others, for their expiry."},
    {0},
};

const struct component queue_bolt = {
    .name = "queue",
    .summary = "Adds the records that reach it to a Redis stream or list, each once: where the run "
               "has checkpoints, at the next of those.",
    .options = queue_bolt_options,
    .config_size = sizeof(struct queue_bolt_config),
    .describe = describe,
    .open = open_queue,
    .close = close_queue,
    .consume = consume,
    .produce = produce,
    .snapshot = save,
    .restore = restore,
    .commit = commit,
};
