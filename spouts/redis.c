#include "spouts/redis.h"

#include "formats/entry_reader.h"
#include "io/queue.h"

#include <inttypes.h>

enum {
    /* A position is the entry's millisecond, then a count of the records within it. */
    POSITION_COUNT_BITS = 22,
    RELEASE_INTERVAL_MS = 1000,
};

struct shared {
    struct entry_id cursors[LIMIT_PARALLELISM];
};

struct redis_task {
    const struct redis_spout_config *config;
    struct task *task;
    struct queue *queue;
    struct entry_reader *reader;
    struct entry_id entry; /* Being read. */
    int64_t page_time_ms, release_due_ms;
};

static bool describe(const void *pointer, const struct inflow *inflow, struct traits *traits,
                     struct error *error) {
    const struct redis_spout_config *config = pointer;
    (void)inflow;
    *traits = (struct traits){.gives = PART_ALL,
                              .is_single = config->peeks && config->queue.is_list,
                              .is_live = !config->drains,
                              .is_endless = !config->drains,
                              .shared_bytes = sizeof(struct shared),
                              .queue = &config->queue};
    return !(config->peeks && config->trims) ||
           error_set(error, ERROR_CONFIG, "peek and trim cannot both be true");
}

static void emit(void *context, const struct batch *batch) {
    task_emit(((struct redis_task *)context)->task, batch);
}

static void reject(void *context, enum loss loss, struct text record, const char *cause) {
    struct redis_task *self = context;
    if (!task_lose(self->task, loss))
        return;
    g_autoptr(GString) place = g_string_new(self->config->queue.label);
    if (self->config->peeks && self->config->queue.is_list)
        g_string_append_printf(place, ": item %" PRIu64, self->entry.sequence);
    else
        g_string_append_printf(place, ": entry %" PRIu64 "-%" PRIu64, self->entry.ms,
                               self->entry.sequence);
    size_t line = entry_reader_line_of(self->reader, record);
    if (line > 0)
        g_string_append_printf(place, ", line %zu", line);
    log_line("%s: %s", place->str, cause);
}

static void *open_redis(const void *pointer, struct task *task, struct error *error) {
    const struct redis_spout_config *config = pointer;
    const struct task_facts *facts = task_facts(task);
    struct queue *queue = queue_open(
        &config->queue,
        (struct queue_options){config->peeks, !config->drains, facts->index, facts->count}, error);
    if (!queue)
        return NULL;
    struct redis_task *self = g_new(struct redis_task, 1);
    *self = (struct redis_task){.config = config, .task = task, .queue = queue};
    self->reader = entry_reader_new(&config->read, facts->output_parts, facts->source,
                                    (struct intake_output){self, emit, reject});
    return self;
}

static void read_entry(void *context, const struct queue_entry *entry) {
    struct redis_task *self = context;
    uint64_t latest_ms = (UINT64_MAX >> POSITION_COUNT_BITS) - DAY_MS;
    uint64_t entry_ms = MIN(entry->id.ms, latest_ms);
    self->entry = entry->id;
    entry_reader_start(self->reader, entry_ms << POSITION_COUNT_BITS,
                       entry_ms > 0 ? (int64_t)entry_ms : self->page_time_ms);
    if (entry->text_count == 1)
        entry_reader_payload(self->reader, entry->texts[0]);
    else
        entry_reader_fields(self->reader, entry->texts, entry->text_count / 2);
}

/* Deletes what every task has read. */
static bool release(struct redis_task *self, struct error *error) {
    const struct task_facts *facts = task_facts(self->task);
    struct shared *shared = task_lock_shared(self->task);
    struct entry_id least = shared->cursors[facts->index] = queue_cursor(self->queue);
    for (unsigned i = 0; i < facts->count; i++)
        if (entry_id_before(shared->cursors[i], least))
            least = shared->cursors[i];
    task_unlock_shared(self->task);
    self->release_due_ms = clock_steady_ms() + RELEASE_INTERVAL_MS;
    return queue_release(self->queue, least, error);
}

static enum step produce(void *state, struct error *error) {
    struct redis_task *self = state;
    const struct redis_spout_config *config = self->config;
    bool got_page;
    self->page_time_ms = clock_wall_ms();
    if (!queue_read(self->queue, read_entry, self, &got_page, error))
        return STEP_FAILED;
    entry_reader_flush(self->reader);
    bool is_caught_up = queue_is_caught_up(self->queue), is_done = config->drains && is_caught_up;
    task_set_caught_up(self->task, is_caught_up);
    bool releases = config->trims || (config->queue.is_list && !config->peeks);
    if (releases && (is_done || clock_steady_ms() >= self->release_due_ms) && !release(self, error))
        return STEP_FAILED;
    task_wait(self->task, queue_descriptor(self->queue), queue_timeout_ms(self->queue));
    return is_done ? STEP_FINISHED : got_page ? STEP_WORKED : STEP_WAITING;
}

static void close_redis(void *state) {
    struct redis_task *self = state;
    entry_reader_free(self->reader);
    queue_close(self->queue);
    g_free(self);
}

#define AT(member) .offset = offsetof(struct redis_spout_config, member)

static const struct option_spec options[] = {
    {"url", OPTION_CUSTOM, AT(queue), .parse = redis_address_parse, .placeholder = "URL",
     .default_text = "redis://127.0.0.1:6379?stream=reports",
     .help = "The server, and the stream or list on it."},
    {"drain", OPTION_FLAG, AT(drains), .help = "End once the queue is empty."},
    {"peek", OPTION_FLAG, AT(peeks), .help = "Leave a list's items where they are."},
    {"trim", OPTION_FLAG, AT(trims), .help = "Delete a stream's entries once they have been read."},
    {"read", OPTION_GROUP, AT(read), .group = read_option_table},
    {0},
};

const struct component redis_spout = {
    .name = "redis",
    .summary = "Reads reports from a Redis stream or list, from its start. Its tasks share the "
               "entries.",
    .options = options,
    .config_size = sizeof(struct redis_spout_config),
    .describe = describe,
    .open = open_redis,
    .close = close_redis,
    .produce = produce,
};
