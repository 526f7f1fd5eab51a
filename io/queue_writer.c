#include "io/queue_writer.h"

enum {
    PIPELINE_ENTRIES = 1024,
    PIPELINE_BYTES = 1 << 20,
    RETRY_US = 100000,
};

struct queue_writer {
    struct redis_address address;
    struct queue_patience patience;
    struct redis *redis; /* NULL while there is no connection. */
    GString *bytes;
    size_t count;
    struct {
        size_t offset, length;
    } unconfirmed[PIPELINE_ENTRIES];
};

struct queue_writer *queue_writer_open(const struct redis_address *address,
                                       struct queue_patience patience, struct error *error) {
    struct redis *redis = redis_connect(address, error);
    if (!redis && !(patience.waits_at_first && error->kind == ERROR_UNAVAILABLE))
        return NULL;
    if (!redis)
        log_line("%s; waiting for Redis", error->message);
    struct queue_writer *writer = g_new(struct queue_writer, 1);
    *writer = (struct queue_writer){*address, patience, redis, g_string_new(NULL)};
    return writer;
}

void queue_writer_close(struct queue_writer *writer) {
    if (!writer)
        return;
    redis_close(writer->redis);
    g_string_free(writer->bytes, TRUE);
    g_free(writer);
}

bool queue_writer_add(struct queue_writer *writer, struct text payload, struct error *error) {
    writer->unconfirmed[writer->count].offset = writer->bytes->len;
    writer->unconfirmed[writer->count++].length = payload.length;
    buffer_append(writer->bytes, payload);
    return (writer->count < PIPELINE_ENTRIES && writer->bytes->len < PIPELINE_BYTES) ||
           queue_writer_flush(writer, error);
}

static bool send_unconfirmed(struct queue_writer *writer, struct error *error) {
    if (!writer->redis && !(writer->redis = redis_connect(&writer->address, error)))
        return false;
    for (size_t i = 0; i < writer->count; i++)
        redis_append(writer->redis, writer->address.is_list ? "RPUSH %s %b" : "XADD %s * data %b",
                     writer->address.key, writer->bytes->str + writer->unconfirmed[i].offset,
                     writer->unconfirmed[i].length);
    size_t kept = 0;
    redis_send(writer->redis, error);
    for (size_t i = 0; i < writer->count; i++) {
        g_autoptr(redisReply) reply = NULL;
        if (redis_is_broken(writer->redis) || !redis_receive(writer->redis, true, &reply, error))
            writer->unconfirmed[kept++] = writer->unconfirmed[i];
    }
    if (redis_is_broken(writer->redis))
        g_clear_pointer(&writer->redis, redis_close);
    return (writer->count = kept) == 0;
}

bool queue_writer_flush(struct queue_writer *writer, struct error *error) {
    bool has_waited = false;
    while (writer->count > 0 && !send_unconfirmed(writer, error)) {
        if (error->kind != ERROR_UNAVAILABLE || writer->patience.gives_up(writer->patience.context))
            return false;
        if (!has_waited)
            log_line("%s; waiting for Redis", error->message);
        has_waited = true;
        g_usleep(RETRY_US);
    }
    if (has_waited)
        log_line("%s: Redis is back", writer->address.label);
    g_string_truncate(writer->bytes, 0);
    return true;
}
