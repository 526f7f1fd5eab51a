#include "io/locker.h"

#include "core/hash.h"
#include "core/names.h"
#include "core/time.h"
#include "io/redis.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    REPLICA_PATIENCE_MS = 2000,
    PROMPT_FAILURE_MS = 1000,
};

/* A full Redis must still take checkpoints, since only they let its queue be trimmed. */
#define SCRIPT "#!lua flags=allow-oom\nlocal key = KEYS[1]\n"
#define FENCED_SCRIPT                                                                              \
    SCRIPT "local lease = redis.call('HMGET', key, 'holder', 'epoch')\n"                           \
           "if lease[1] ~= ARGV[1] or lease[2] ~= ARGV[2] then\n"                                  \
           "  return redis.error_reply('FENCED this node no longer holds the lease') end\n"

/* Time is Redis's own, and may jump either way at a fail-over. A node with a later epoch than
 * Redis knows has outlived a loss of data there, and has the best state, so it goes on. */
static const char visit_script[] = SCRIPT
    "local node, epoch, fingerprint, wish, lease_ms = unpack(ARGV)\n"
    "local time = redis.call('TIME')\n"
    "local now = time[1] * 1000 + math.floor(time[2] / 1000)\n"
    "local holder, last, saved = unpack(redis.call('HMGET', key, 'holder', 'epoch', 'nodes'))\n"
    "local nodes, names = cjson.decode(saved or '{}'), {}\n"
    "for name, about in pairs(nodes) do\n"
    "  if math.abs(now - about[1]) >= tonumber(lease_ms) then nodes[name] = nil\n"
    "  elseif about[2] ~= fingerprint then return {1, 0, '0', '', {}, last} end\n"
    "end\n"
    "local is_first = nodes[node] and 0 or 1\n"
    "nodes[node] = wish ~= 'leave' and {now, fingerprint} or nil\n"
    "if not last then holder, last = '', '0' end\n"
    "if tonumber(epoch) > tonumber(last) then holder, last = node, epoch end\n"
    "local holds = holder == node and last == epoch\n"
    "if holder == node and (not holds or wish == 'give' or wish == 'leave') then\n"
    "  holder, holds = '', false\n"
    "end\n"
    "if wish == 'take' and not nodes[holder] then\n"
    "  holder, last, holds = node, string.format('%.0f', math.max(last + 1, now)), true\n"
    "end\n"
    "redis.call('HSET', key, 'holder', holder, 'epoch', last, 'nodes', cjson.encode(nodes))\n"
    "for name in pairs(nodes) do table.insert(names, name) end\n"
    "return {0, is_first, holds and last or '0', nodes[holder] and holder or '', names, last}";

static const char index_script[] =
    "#!lua flags=no-writes\n"
    "if redis.call('HGET', KEYS[1], 'version') == ARGV[1] then return false end\n"
    "return redis.call('HGET', KEYS[1], 'index') or ''";

static const char chunk_script[] = FENCED_SCRIPT "return redis.call('HSET', key, ARGV[3], ARGV[4])";

static const char commit_script[] = FENCED_SCRIPT
    "local wanted, missing, spare = {}, {}, {}\n"
    "for name in string.gmatch(ARGV[3], ' (%x+)') do wanted[name] = #name == 32 or nil end\n"
    "for _, name in ipairs(redis.call('HKEYS', key)) do\n"
    "  if wanted[name] then wanted[name] = nil\n"
    "  elseif #name == 32 then table.insert(spare, name) end\n"
    "end\n"
    "for name in pairs(wanted) do table.insert(missing, name) end\n"
    "if #missing > 0 then return missing end\n"
    "redis.call('HSET', key, 'index', ARGV[3], 'version', ARGV[4])\n"
    "for _, name in ipairs(spare) do redis.call('HDEL', key, name) end\n"
    "return missing";

struct locker {
    struct redis_address address;
    struct redis *redis;
    pid_t connected_by;
    int64_t called_ms;
};

struct locker *locker_new(const struct redis_address *beside, const char *suffix) {
    struct locker *locker = g_new(struct locker, 1);
    *locker = (struct locker){*beside};
    locker->address.key = redis_key_beside(beside->key, suffix);
    return locker;
}

void locker_free(struct locker *locker) {
    if (locker)
        redis_close(locker->redis);
    g_free(locker);
}

/* Whether to try after so many attempts. A connection may have been closed while it lay idle, which
 * says nothing of Redis now; and every call here can be repeated. */
static bool reach(struct locker *self, int attempts, struct error *error) {
    if (attempts > 1 ||
        (attempts == 1 && !(redis_is_broken(self->redis) &&
                            clock_steady_ms() - self->called_ms < PROMPT_FAILURE_MS)))
        return false;
    if (self->redis && (redis_is_broken(self->redis) || self->connected_by != getpid()))
        g_clear_pointer(&self->redis, redis_close);
    self->connected_by = getpid();
    self->called_ms = clock_steady_ms();
    return self->redis || (self->redis = redis_connect(&self->address, error));
}

/* Declares the reply, which is NULL on failure. */
#define CALL(reply, self, error, ...)                                                              \
    g_autoptr(redisReply) reply = NULL;                                                            \
    for (int attempts = 0; !(reply) && reach(self, attempts, error); attempts++)                   \
    (reply) = redis_call((self)->redis, error, __VA_ARGS__)

bool locker_visit(struct locker *self, struct lease *lease, uint64_t fingerprint, enum wish wish,
                  struct visit *visit, struct error *error) {
    static const char *const wishes[] = {"stay", "take", "give", "leave"};
    CALL(reply, self, error, "EVAL %s 1 %s %s %" PRIu64 " %" PRIx64 " %s %d", visit_script,
         self->address.key, lease->node, lease->epoch, fingerprint, wishes[wish], LEASE_MS);
    if (!reply)
        return false;
    const redisReply *nodes = reply->element[4];
    lease->epoch = g_ascii_strtoull(reply->element[2]->str, NULL, 10);
    *visit = (struct visit){reply->element[0]->integer, reply->element[1]->integer,
                            g_strdup(reply->element[3]->str), g_new0(char *, nodes->elements + 1),
                            g_ascii_strtoull(reply->element[5]->str, NULL, 10)};
    for (size_t i = 0; i < nodes->elements; i++)
        visit->nodes[i] = g_strdup(nodes->element[i]->str);
    qsort(visit->nodes, nodes->elements, sizeof *visit->nodes, names_compare);
    return true;
}

void visit_clear(struct visit *visit) {
    g_free(visit->holder);
    g_strfreev(visit->nodes);
    *visit = (struct visit){0};
}

bool locker_read_index(struct locker *self, GString *index, bool *has_changed,
                       struct error *error) {
    CALL(reply, self, error, "EVAL %s 1 %s %" PRIx64, index_script, self->address.key,
         hash_text(buffer_text(index)));
    *has_changed = reply && reply->str && !text_equal(redis_text(reply), buffer_text(index));
    if (*has_changed)
        g_string_append_len(g_string_truncate(index, 0), reply->str, (gssize)reply->len);
    return reply != NULL;
}

bool locker_is_volatile(const struct redis_address *beside) {
    struct error ignored;
    struct redis *redis = redis_connect(beside, &ignored);
    g_autoptr(redisReply) facts = redis ? redis_call(redis, &ignored, "INFO persistence") : NULL;
    redis_close(redis);
    return facts && facts->str && strstr(facts->str, "aof_enabled:0");
}

bool locker_read_chunk(struct locker *self, const char *name, GString *out, struct error *error) {
    CALL(reply, self, error, "HGET %s %s", self->address.key, name);
    if (reply && reply->str)
        buffer_append(out, redis_text(reply));
    return reply && (reply->str || error_set(error, ERROR_INPUT, "%s: %s lacks the chunk %s",
                                             self->address.label, self->address.key, name));
}

bool locker_add_chunk(struct locker *self, struct lease lease, const char *name, struct text bytes,
                      struct error *error) {
    CALL(reply, self, error, "EVAL %s 1 %s %s %" PRIu64 " %s %b", chunk_script, self->address.key,
         lease.node, lease.epoch, name, bytes.bytes, bytes.length);
    return reply != NULL;
}

bool locker_commit(struct locker *self, struct lease lease, struct text index, GHashTable *missing,
                   struct error *error) {
    CALL(names, self, error, "EVAL %s 1 %s %s %" PRIu64 " %b %" PRIx64, commit_script,
         self->address.key, lease.node, lease.epoch, index.bytes, index.length, hash_text(index));
    for (size_t i = 0; names && i < names->elements; i++)
        g_hash_table_add(missing, g_strdup(names->element[i]->str));
    int wanted = self->address.replica_count;
    if (!names || names->elements > 0 || wanted == 0)
        return names != NULL;
    g_autoptr(redisReply) replicas =
        redis_call(self->redis, error, "WAIT %d %d", wanted, REPLICA_PATIENCE_MS);
    return replicas && (replicas->integer >= wanted ||
                        error_set(error, ERROR_UNAVAILABLE, "%s: only %lld of %d replicas have it",
                                  self->address.label, replicas->integer, wanted));
}
