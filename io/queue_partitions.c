#include "io/queue_partitions.h"

#include "io/redis.h"

#define PREFIX "partitions="

static bool refuse_count(const struct redis_address *queue, const redisReply *found,
                         struct error *error) {
    return error_set(error, ERROR_IO, "%s: the queue has %.*s, and its address must say the same",
                     queue->label, TEXT_QUOTE(redis_text(found)));
}

static bool agree(const struct redis_address *queue, bool declares, bool *is_declared,
                  struct error *error) {
    g_autofree char *own = g_strdup_printf(PREFIX "%d", queue->partition_count);
    struct redis *redis = redis_connect(queue, error);
    g_autoptr(redisReply) found = redis ? redis_call(redis, error, "GET %s", queue->key) : NULL;
    if (found && !found->str && declares) {
        freeReplyObject(found);
        found = redis_call(redis, error, "SET %s %s NX GET", queue->key, own);
    }
    redis_close(redis);
    if (!found && !redis_has_said(error, "WRONGTYPE"))
        return false;
    if (!found || (found->str && !g_str_has_prefix(found->str, PREFIX)))
        return error_set(error, ERROR_IO,
                         "%s: the key \"%s\" is not a partitioned queue; leave out partitions, or "
                         "name another key",
                         queue->label, queue->key);
    *is_declared = found->str != NULL;
    return !found->str || strcmp(found->str, own) == 0 || refuse_count(queue, found, error);
}

bool queue_partitions_check(const struct redis_address *queue, bool *is_declared,
                            struct error *error) {
    return agree(queue, false, is_declared, error);
}

bool queue_partitions_declare(const struct redis_address *queue, struct error *error) {
    bool was_declared;
    return agree(queue, true, &was_declared, error);
}

void queue_partitions_explain(const struct redis_address *queue, struct error *error) {
    struct error ignored;
    if (queue->partition_count > 0 || !redis_has_said(error, "WRONGTYPE"))
        return;
    struct redis *redis = redis_connect(queue, &ignored);
    g_autoptr(redisReply) found = redis ? redis_call(redis, &ignored, "GET %s", queue->key) : NULL;
    redis_close(redis);
    if (found && found->str && g_str_has_prefix(found->str, PREFIX))
        refuse_count(queue, found, error);
}
