/* Reads a live feed. Each of its streams is read as a pipe would be, and each message as a queue
 * entry. */
#include "spouts/feed.h"

#include "core/hash.h"
#include "formats/entry_reader.h"
#include "formats/file_reader.h"
#include "io/feed.h"
#include "spouts/inlet.h"
#include "spouts/repeats.h"

#include <sys/epoll.h>

enum {
    BLOCKS_PER_STEP = 4,
    EVENTS_PER_STEP = 256,
    AIRCRAFT_POLL_MS = 1000,
    OTHER_POLL_MS = 10000,
    /* Of all streams, in unfinished records that are longer than a line may be. */
    MOST_HOARDED_BYTES = 1 << 30,
    MOST_REMEMBERED_OF_FLOW = 1000 * 1000, /* Reports, of an answer that may never end. */
};

/* What outlasts a crash. */
struct lasting {
    bool has_opened;
    int port;
};

struct incoming {
    struct file_reader *reader;
    struct file_cursor cursor;
    char *sender;
    size_t hoarded_bytes;
    bool is_ready;
};

struct feed_task {
    struct inlet inlet;
    const struct feed_spout_config *config;
    struct feed feed;
    struct entry_reader *messages;
    GPtrArray *streams;
    guint next_stream;
    size_t hoarded_bytes;
    uint64_t position;
    bool has_logged_trouble;
    struct error first_rejection;
    const char *sender; /* Of what is being read. */
    char id[LIMIT_ID_BYTES + 8];
    struct repeats repeats;
    struct builder fresh;
};

static bool describe(const void *pointer, const struct inflow *inflow, struct traits *traits,
                     struct error *error) {
    const struct feed_spout_config *config = pointer;
    (void)inflow;
    *traits = (struct traits){.is_single = true,
                              .is_live = !config->drains,
                              .is_endless = !config->drains,
                              .cannot_replay = true,
                              .identity = config->address.label,
                              .lasting_bytes = sizeof(struct lasting),
                              .expire_ms = config->expire_ms};
    if (!inlet_describe(&config->read, traits, error))
        return false;
    return !config->drains ||
           (config->address.kind != FEED_UDP && config->address.kind != FEED_MQTT) ||
           error_set(error, ERROR_CONFIG, "%s has no end, so it cannot be drained",
                     config->address.label);
}

static void emit_fresh(void *context, const struct batch *batch) {
    struct feed_task *self = context;
    g_autofree uint32_t *rows = g_new(uint32_t, batch->count);
    size_t count = repeats_find_new(&self->repeats, batch, rows);
    for (size_t i = count; i < batch->count; i++)
        task_pass_over(self->inlet.task, LOSS_REPEATED);
    builder_refill(&self->fresh, batch, rows, 0, count);
    task_emit(self->inlet.task, &self->fresh.batch);
}

static void reject(void *context, enum loss loss, const char *place, const char *cause,
                   struct text record) {
    struct feed_task *self = context;
    g_autofree char *origin =
        g_strconcat(self->feed.address.label, *self->sender ? " from " : "", self->sender, NULL);
    inlet_lose(&self->inlet, loss, origin, place, cause, record);
    if (!self->first_rejection.kind)
        error_set(&self->first_rejection, ERROR_INPUT,
                  "%s: %s; no record of this input can be read", origin, cause);
}

static struct arrival arrive(struct feed_task *self, const char *sender) {
    int64_t now_ms = clock_wall_ms();
    self->sender = sender;
    return (struct arrival){MAX(self->position, position_at((uint64_t)now_ms)), now_ms,
                            hash_text(text_of(sender))};
}

static void take_message(void *context, struct text bytes, const char *sender, const char *id) {
    struct feed_task *self = context;
    struct arrival arrival = arrive(self, sender);
    if (strlen(id) <= LIMIT_ID_BYTES)
        arrival.id = text_between(self->id, stpcpy(self->id, id));
    entry_reader_start(self->messages, arrival);
    /* Senders keep a path through a firewall open with these. */
    if (text_trim(bytes).length > 0)
        entry_reader_payload(self->messages, bytes);
}

static void open_stream(void *context, int descriptor, const char *sender) {
    struct feed_task *self = context;
    struct incoming *stream = g_new(struct incoming, 1);
    enum file_nature nature = self->feed.address.kind == FEED_TCP_CLIENT && !self->config->drains
                                  ? FILE_ENDLESS
                                  : FILE_LIVE;
    struct source *source =
        source_adopt(descriptor, self->feed.address.label, self->config->read.encoding);
    *stream = (struct incoming){file_reader_new(source, nature, &self->inlet.reading),
                                .sender = g_strdup(sender), .is_ready = true};
    epoll_ctl(self->feed.events, EPOLL_CTL_ADD, descriptor,
              &(struct epoll_event){EPOLLIN, {stream}});
    g_ptr_array_add(self->streams, stream);
    repeats_start_answer(&self->repeats,
                         self->feed.is_flowing ? MOST_REMEMBERED_OF_FLOW : SIZE_MAX);
}

static void free_stream(void *pointer) {
    struct incoming *stream = pointer;
    file_reader_free(stream->reader);
    g_free(stream->sender);
    g_free(stream);
}

static void close_feed(void *state) {
    struct feed_task *self = state;
    g_ptr_array_unref(self->streams);
    feed_close(&self->feed);
    entry_reader_free(self->messages);
    repeats_destroy(&self->repeats);
    builder_destroy(&self->fresh);
    inlet_destroy(&self->inlet);
    g_free(self);
}

static void *open_feed(const void *pointer, struct task *task, struct error *error) {
    const struct feed_spout_config *config = pointer;
    struct lasting *lasting = task_lasting(task);
    struct feed_task *self = g_new(struct feed_task, 1);
    bool is_polled = config->address.kind == FEED_HTTP;
    int64_t usual_poll_ms =
        g_str_has_suffix(config->address.label, "aircraft.json") ? AIRCRAFT_POLL_MS : OTHER_POLL_MS;
    *self = (struct feed_task){
        .config = config,
        .feed = {config->address,
                 config->poll_ms ? config->poll_ms : usual_poll_ms,
                 {self, open_stream, take_message}},
        .streams = g_ptr_array_new_with_free_func(free_stream),
    };
    inlet_init(&self->inlet, task, &config->read, reject);
    if (is_polled && !config->drains && !read_options_are_plain(&config->read))
        self->inlet.reading.output.emit = emit_fresh;
    self->messages = entry_reader_new(&self->inlet.reading);
    builder_init(&self->fresh, PART_ALL, 1);
    if (lasting->has_opened && !is_polled) {
        self->feed.address.port = lasting->port;
        log_line("%s cannot be read again, so what came since the last checkpoint is lost; updraft "
                 "send puts it in a queue",
                 config->address.label);
    }
    if (!feed_open(&self->feed, error)) {
        close_feed(self);
        return NULL;
    }
    *lasting = (struct lasting){true, self->feed.address.port};
    return self;
}

static bool check_hoard(struct feed_task *self, struct incoming *stream, struct error *error) {
    size_t held_bytes = source_held_bytes(file_reader_source(stream->reader));
    self->hoarded_bytes -= stream->hoarded_bytes;
    stream->hoarded_bytes = held_bytes > LIMIT_RECORD_BYTES ? held_bytes : 0;
    self->hoarded_bytes += stream->hoarded_bytes;
    return self->hoarded_bytes <= MOST_HOARDED_BYTES ||
           error_set(error, ERROR_INPUT,
                     "the senders' unfinished records take over %d GiB, so this one is cut off",
                     MOST_HOARDED_BYTES >> 30);
}

static enum file_outcome read_block(struct feed_task *self, struct incoming *stream,
                                    struct error *error) {
    struct arrival arrival = arrive(self, stream->sender);
    enum file_outcome outcome = file_reader_take(stream->reader, &stream->cursor, error);
    if (outcome == FILE_BLOCK) {
        file_reader_parse(stream->reader, &arrival);
        self->position = arrival.position;
    }
    stream->is_ready = outcome == FILE_BLOCK;
    return outcome != FILE_WAITING || check_hoard(self, stream, error) ? outcome : FILE_FAILED;
}

/* A stream that cannot be read fails the task only if it was to be the only one. */
static enum step read_streams(struct feed_task *self, int64_t *timeout_ms, struct error *error) {
    struct epoll_event events[EVENTS_PER_STEP];
    for (int count = epoll_wait(self->feed.events, events, EVENTS_PER_STEP, 0); count-- > 0;)
        if (events[count].data.ptr)
            ((struct incoming *)events[count].data.ptr)->is_ready = true;
    int worked = 0;
    for (guint turns = self->streams->len; turns > 0 && worked < BLOCKS_PER_STEP; turns--) {
        guint index = self->next_stream++ % self->streams->len;
        struct incoming *stream = self->streams->pdata[index];
        if (!stream->is_ready && file_reader_timeout_ms(stream->reader) < 0)
            continue;
        enum file_outcome outcome = read_block(self, stream, error);
        worked += outcome != FILE_WAITING;
        if (outcome == FILE_WAITING && file_reader_timeout_ms(stream->reader) >= 0)
            *timeout_ms = MIN(*timeout_ms, file_reader_timeout_ms(stream->reader));
        if (outcome == FILE_FAILED && self->config->drains && !*stream->sender) {
            error_prefix(error, "%s", self->feed.address.label);
            return STEP_FAILED;
        }
        if (outcome == FILE_FAILED)
            reject(self, LOSS_MALFORMED, "", error->message, text_of(""));
        if (outcome == FILE_FAILED || outcome == FILE_ENDED) {
            self->hoarded_bytes -= stream->hoarded_bytes;
            g_ptr_array_remove_index(self->streams, index);
            feed_end_stream(&self->feed);
        }
    }
    return worked ? STEP_WORKED : STEP_WAITING;
}

static bool follow_trouble(struct feed_task *self, int64_t *timeout_ms, struct error *error) {
    const struct feed *feed = &self->feed;
    struct task_gauges *gauges = task_gauges(self->inlet.task);
    bool is_down = feed->trouble.kind != ERROR_NONE;
    if (is_down && self->config->fails_fast && !feed->has_connected) {
        *error = feed->trouble;
        return false;
    }
    int64_t unsteady_ms = feed->connected_ms + FEED_STEADY_AFTER_MS - clock_steady_ms();
    if (is_down && !self->has_logged_trouble)
        log_line("%s; trying again", feed->trouble.message);
    else if (!is_down && self->has_logged_trouble && unsteady_ms <= 0)
        log_line("%s is back", feed->address.label);
    self->has_logged_trouble = is_down || (self->has_logged_trouble && unsteady_ms > 0);
    if (!is_down && self->has_logged_trouble)
        *timeout_ms = MIN(*timeout_ms, unsteady_ms);
    gauges->source_is_down = is_down;
    return true;
}

static bool is_drained(const struct feed_task *self) {
    return self->config->drains && self->feed.streams_ended > 0 && self->feed.stream_count == 0;
}

static enum step produce(void *state, struct error *error) {
    struct feed_task *self = state;
    struct feed *feed = &self->feed;
    if (is_drained(self) && feed->is_flowing && feed->trouble.kind) {
        *error = feed->trouble;
        return STEP_FAILED;
    }
    if (is_drained(self)) {
        *error = self->first_rejection;
        return error->kind && !self->inlet.has_emitted ? STEP_FAILED : STEP_FINISHED;
    }
    bool has_delivered = feed_step(feed);
    entry_reader_flush(self->messages);
    int64_t timeout_ms = CLAMP(feed->due_ms - clock_steady_ms(), 0, HOUR_MS);
    enum step step = follow_trouble(self, &timeout_ms, error)
                         ? read_streams(self, &timeout_ms, error)
                         : STEP_FAILED;
    if (step == STEP_WAITING && (has_delivered || is_drained(self)))
        step = STEP_WORKED;
    /* What a feed misses while it is down never comes, so its time runs on then too. */
    task_set_caught_up(self->inlet.task, step == STEP_WAITING && !self->config->drains);
    task_wait(self->inlet.task, feed->events, timeout_ms);
    return step;
}

#define AT(member) offsetof(struct feed_spout_config, member)

static const struct option_spec options[] = {
    {"url", OPTION_CUSTOM, AT(address), .parse = feed_address_parse, .placeholder = "URL",
     .required = true, .help = "A tcp, udp, http(s) or mqtt(s) address."},
    {"drain", OPTION_FLAG, AT(drains), .help = DRAIN_HELP},
    POLL_OPTION(AT(poll_ms)),
    SOURCE_EXPIRE_OPTION(AT(expire_ms)),
    {"read", OPTION_GROUP, AT(read), .group = read_option_table},
    {0},
};

const struct component feed_spout = {
    .name = "feed",
    .summary = "Reads reports from a TCP server, a TCP or UDP port, a polled HTTP address or an "
               "MQTT topic.",
    .options = options,
    .config_size = sizeof(struct feed_spout_config),
    .describe = describe,
    .open = open_feed,
    .close = close_feed,
    .produce = produce,
    .snapshot = inlet_save,
    .restore = inlet_restore,
};
