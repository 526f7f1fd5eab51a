#include "io/queue_writer.h"

#include "core/splitter.h"
#include "io/queue_partitions.h"
#include "io/redis.h"

#include <inttypes.h>

enum {
    PIPELINE_ENTRIES = 1024,
    PIPELINE_BYTES = 1 << 20,
    RETRY_US = 100000,
    REPLICA_WAIT_MS = 1000,
};

/* Redis runs a script whole or refuses it, so no entry can overtake one that has to be sent again.
 * It writes even for a repeat, so that WAIT has something to wait for. */
static const char add_once_script[] =
    "#!lua\n"
    "local last = redis.call('GET', KEYS[2]) or '0'\n"
    "if tonumber(ARGV[1]) > tonumber(last) then\n"
    "  last = ARGV[1]\n"
    "  for i = 3, #ARGV do\n"
    "    if ARGV[2] == 'list' then redis.call('RPUSH', KEYS[1], ARGV[i])\n"
    "    else redis.call('XADD', KEYS[1], '*', 'data', ARGV[i]) end\n"
    "  end\n"
    "end\n"
    "redis.call('SET', KEYS[2], last, 'EX', 7 * 86400)";

/* The way to one partition, or to a queue that has none. */
struct lane {
    struct redis_address address;
    struct redis *redis; /* NULL while there is no connection. */
    size_t count;
    bool is_stored; /* They are in the master, and only await its replicas. */
    struct {
        size_t offset, length;
    } unconfirmed[PIPELINE_ENTRIES];
};

struct queue_writer {
    struct redis_address address;
    struct queue_patience patience;
    entry_encoder *encode;
    struct splitter *splitter; /* NULL unless it is partitioned. */
    bool must_declare;
    struct queue_stamp stamp; /* Of the entries that the lanes have, or had last. */
    GString *bytes, *entry;
    unsigned lane_count;
    struct lane *lanes;
};

#define EACH_LANE(lane, writer)                                                                    \
    for (struct lane *lane = (writer)->lanes; lane < (writer)->lanes + (writer)->lane_count; lane++)

bool queue_writer_parse(const char *text, void *value, struct error *error) {
    const struct redis_address *address = value;
    return redis_address_parse(text, value, error) &&
           (address->partition == EVERY_PARTITION ||
            error_set(error, ERROR_CONFIG,
                      "must not name one partition, since each target has its own"));
}

static bool connect_lane(struct lane *lane, struct error *error) {
    return lane->redis || (lane->redis = redis_connect(&lane->address, error));
}

static bool declare_if_needed(struct queue_writer *writer, struct error *error) {
    writer->must_declare =
        writer->must_declare && !queue_partitions_declare(&writer->address, error);
    return !writer->must_declare;
}

struct queue_writer *queue_writer_open(const struct redis_address *address, entry_encoder *encode,
                                       struct queue_patience patience, struct error *error) {
    static const char *const keys[] = {"id", NULL};
    unsigned partitions = (unsigned)address->partition_count;
    struct queue_writer *writer = g_new(struct queue_writer, 1);
    *writer = (struct queue_writer){*address,
                                    patience,
                                    encode,
                                    .splitter = partitions ? splitter_new(keys, partitions) : NULL,
                                    .must_declare = partitions > 0,
                                    .stamp = queue_stamp_new(),
                                    .bytes = g_string_new(NULL),
                                    .entry = g_string_new(NULL),
                                    .lane_count = MAX(partitions, 1)};
    writer->lanes = g_new0(struct lane, writer->lane_count);
    EACH_LANE (lane, writer)
        lane->address = redis_partition(address, (int)(lane - writer->lanes));
    if (partitions ? declare_if_needed(writer, error) : connect_lane(writer->lanes, error))
        return writer;
    if (patience.waits_at_first && error->kind == ERROR_UNAVAILABLE)
        log_line("%s; waiting for Redis", error->message);
    else
        g_clear_pointer(&writer, queue_writer_close);
    return writer;
}

void queue_writer_close(struct queue_writer *writer) {
    if (!writer)
        return;
    EACH_LANE (lane, writer)
        redis_close(lane->redis);
    splitter_free(writer->splitter);
    g_string_free(writer->bytes, TRUE);
    g_string_free(writer->entry, TRUE);
    g_free(writer->lanes);
    g_free(writer);
}

/* Returns whether there is room for another. */
static bool gather(struct queue_writer *writer, const struct batch *batch) {
    bool is_full = false;
    if (writer->splitter)
        splitter_load(writer->splitter, batch);
    EACH_LANE (lane, writer) {
        const struct batch *share =
            writer->splitter
                ? splitter_share(writer->splitter, (unsigned)(lane - writer->lanes), batch->parts)
                : batch;
        if (!share)
            continue;
        writer->encode(g_string_truncate(writer->entry, 0), share);
        lane->unconfirmed[lane->count].offset = writer->bytes->len;
        lane->unconfirmed[lane->count++].length = writer->entry->len;
        buffer_append(writer->bytes, buffer_text(writer->entry));
        is_full |= lane->count == PIPELINE_ENTRIES;
    }
    return !is_full && writer->bytes->len < PIPELINE_BYTES;
}

bool queue_writer_add(struct queue_writer *writer, const struct batch *batch, struct error *error) {
    writer->stamp.serial += writer->bytes->len == 0;
    return gather(writer, batch) || queue_writer_flush(writer, error);
}

static char *stamp_key(const struct lane *lane, struct queue_stamp stamp) {
    const char *key = lane->address.key;
    bool needs_slot = redis_is_clustered(lane->redis);
    return g_strdup_printf("%s%s%016" PRIx64, needs_slot ? redis_key_beside(key, ":sent:") : key,
                           needs_slot ? "" : ":sent:", stamp.writer);
}

static void append_entries(const struct queue_writer *writer, struct lane *lane) {
    g_autofree char *key = stamp_key(lane, writer->stamp);
    g_autofree char *serial = g_strdup_printf("%" PRIu64, writer->stamp.serial);
    const char *head[] = {"EVAL",
                          add_once_script,
                          "2",
                          lane->address.key,
                          key,
                          serial,
                          lane->address.is_list ? "list" : "stream"};
    struct text words[G_N_ELEMENTS(head) + PIPELINE_ENTRIES];
    size_t count = 0;
    for (; count < G_N_ELEMENTS(head); count++)
        words[count] = text_of(head[count]);
    for (size_t i = 0; i < lane->count; i++)
        words[count++] = (struct text){writer->bytes->str + lane->unconfirmed[i].offset,
                                       lane->unconfirmed[i].length};
    redis_append_words(lane->redis, words, count);
}

static bool send_lane(const struct queue_writer *writer, struct lane *lane, struct error *error) {
    if (!connect_lane(lane, error))
        return false;
    if (!lane->is_stored)
        append_entries(writer, lane);
    if (lane->address.replica_count > 0)
        redis_append(lane->redis, "WAIT %d %d", lane->address.replica_count, REPLICA_WAIT_MS);
    return redis_send(lane->redis, error);
}

static bool confirm_entries(struct lane *lane, struct error *error) {
    g_autoptr(redisReply) reply = NULL;
    return lane->is_stored = lane->is_stored || redis_receive(lane->redis, true, &reply, error);
}

/* WAIT speaks only for what its own connection wrote. So it is repeated there for as long as that
 * leads to the master, and after that the entries are sent again. */
static bool confirm_replicas(struct lane *lane, struct error *error) {
    const struct redis_address *address = &lane->address;
    g_autoptr(redisReply) replicas = NULL, exists = NULL;
    if (address->replica_count > 0 && !redis_receive(lane->redis, true, &replicas, error))
        return false;
    if (!replicas || replicas->integer >= address->replica_count) {
        lane->count = 0;
        lane->is_stored = false;
        return true;
    }
    /* A master that is cut off goes on answering WAIT, but refuses anything with a key. */
    if (redis_is_clustered(lane->redis)) {
        redis_append(lane->redis, "EXISTS %s", address->key);
        if (!redis_send(lane->redis, error) || !redis_receive(lane->redis, true, &exists, error))
            return false;
    }
    return error_set(error, ERROR_UNAVAILABLE, "%s: %lld of %d replicas have the newest entries",
                     address->label, replicas->integer, address->replica_count);
}

/* The ways in which a round can end, the worst last. */
enum outcome {
    OUTCOME_CONFIRMED,
    OUTCOME_REDIRECTED,
    OUTCOME_UNREPLICATED,
    OUTCOME_UNAVAILABLE,
    OUTCOME_REFUSED,
};

struct round {
    enum outcome outcome;
    struct error *error;
};

static enum outcome outcome_of(const struct lane *lane, const struct error *cause) {
    if (cause->kind != ERROR_UNAVAILABLE)
        return OUTCOME_REFUSED;
    if (!lane->redis)
        return OUTCOME_UNAVAILABLE;
    if (redis_is_redirected(lane->redis))
        return OUTCOME_REDIRECTED;
    return !redis_is_broken(lane->redis) && lane->is_stored ? OUTCOME_UNREPLICATED
                                                            : OUTCOME_UNAVAILABLE;
}

static void note_failure(struct round *round, struct lane *lane, const struct error *cause) {
    enum outcome outcome = outcome_of(lane, cause);
    if (outcome > round->outcome) {
        round->outcome = outcome;
        *round->error = *cause;
    }
    /* A refusal leaves the reply to WAIT unread. */
    if (lane->redis &&
        (redis_is_broken(lane->redis) || (lane->address.replica_count > 0 && !lane->is_stored))) {
        g_clear_pointer(&lane->redis, redis_close);
        lane->is_stored = false;
    }
}

/* All partitions are sent before any is awaited, so their masters work side by side. */
static enum outcome send_unconfirmed(struct queue_writer *writer, struct error *error) {
    struct round round = {OUTCOME_CONFIRMED, error};
    struct error cause = {0};
    if (!declare_if_needed(writer, error))
        return error->kind == ERROR_UNAVAILABLE ? OUTCOME_UNAVAILABLE : OUTCOME_REFUSED;
    EACH_LANE (lane, writer)
        if (lane->count > 0 && !send_lane(writer, lane, &cause))
            note_failure(&round, lane, &cause);
    EACH_LANE (lane, writer)
        if (lane->count > 0 && lane->redis &&
            !(confirm_entries(lane, &cause) && confirm_replicas(lane, &cause)))
            note_failure(&round, lane, &cause);
    return round.outcome;
}

bool queue_writer_flush(struct queue_writer *writer, struct error *error) {
    unsigned told = 0; /* A bit for each outcome. */
    int redirections = 0;
    for (enum outcome outcome; writer->bytes->len > 0 &&
                               (outcome = send_unconfirmed(writer, error)) != OUTCOME_CONFIRMED;) {
        if (outcome == OUTCOME_REDIRECTED && ++redirections <= REDIS_QUIET_REDIRECTIONS)
            continue;
        if (outcome == OUTCOME_REFUSED || writer->patience.gives_up(writer->patience.context)) {
            queue_partitions_explain(&writer->address, error);
            return false;
        }
        if (!(told & 1u << outcome))
            log_line("%s; waiting for Redis", error->message);
        told |= 1u << outcome;
        g_usleep(RETRY_US);
    }
    if (told)
        log_line("%s: Redis is back", writer->address.label);
    g_string_truncate(writer->bytes, 0);
    return true;
}

bool queue_writer_send_once(struct queue_writer *writer, const struct batch *batch,
                            struct queue_stamp stamp, struct error *error) {
    writer->stamp = stamp;
    gather(writer, batch);
    return queue_writer_flush(writer, error);
}

void queue_writer_retire(struct queue_writer *writer) {
    struct error ignored;
    EACH_LANE (lane, writer) {
        if (!writer->stamp.serial || !lane->redis || lane->count > 0)
            continue;
        g_autofree char *key = stamp_key(lane, writer->stamp);
        freeReplyObject(redis_call(lane->redis, &ignored, "DEL %s", key));
    }
}
