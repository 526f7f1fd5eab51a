/* Puts reports in a Redis queue, an entry for each batch. */
#include "bolts/queue.h"

#include "formats/packed.h"
#include "formats/writers.h"
#include "io/queue_writer.h"

enum {
    ENTRIES_PACKED,
    ENTRIES_JSONL,
};

struct queue_task {
    const struct queue_bolt_config *config;
    struct queue_writer *writer;
    GString *entry;
};

static bool describe(const void *pointer, const struct inflow *inflow, struct traits *traits,
                     struct error *error) {
    const struct queue_bolt_config *config = pointer;
    (void)inflow, (void)error;
    *traits =
        (struct traits){.needs = PART_REPORT, .identity = redis_identity(&config->queue, false)};
    return true;
}

/* The supervisor ends a task that waits for ever. */
static bool never(void) {
    return false;
}

static void *open_queue(const void *pointer, struct task *task, struct error *error) {
    const struct queue_bolt_config *config = pointer;
    struct queue_writer *writer = queue_writer_open(&config->queue, never, error);
    (void)task;
    if (!writer) {
        error->kind = ERROR_IO;
        return NULL;
    }
    struct queue_task *self = g_new(struct queue_task, 1);
    *self = (struct queue_task){config, writer, g_string_new(NULL)};
    return self;
}

static bool consume(void *state, const struct batch *batch, struct error *error) {
    struct queue_task *self = state;
    g_string_truncate(self->entry, 0);
    if (self->config->format == ENTRIES_JSONL)
        jsonl_write(self->entry, batch);
    else
        packed_export(self->entry, batch, PART_REPORT);
    return queue_writer_add(self->writer, buffer_text(self->entry), error) &&
           queue_writer_flush(self->writer, error);
}

static void close_queue(void *state) {
    struct queue_task *self = state;
    queue_writer_close(self->writer);
    g_string_free(self->entry, TRUE);
    g_free(self);
}

const struct option_spec queue_bolt_options[] = {
    {"to", OPTION_CUSTOM, offsetof(struct queue_bolt_config, queue), .parse = redis_address_parse,
     .placeholder = "REDIS_URL", .required = true,
     .help = "The server, and the stream or list on it."},
    {"format", OPTION_CHOICE, offsetof(struct queue_bolt_config, format),
     .choices = (const char *[]){"packed", "jsonl", NULL}, .default_text = "packed",
     .help =
         "What the entries hold. Only packed ones tell aircraft from others, for their expiry."},
    {0},
};

const struct component queue_bolt = {
    .name = "queue",
    .summary = "Adds the reports that reach it to a Redis stream or list, at least once.",
    .options = queue_bolt_options,
    .config_size = sizeof(struct queue_bolt_config),
    .describe = describe,
    .open = open_queue,
    .close = close_queue,
    .consume = consume,
};
