#include "io/redis.h"

#include "core/time.h"
#include "io/redis_roster.h"
#include "io/self_connection.h"

#include <errno.h>
#include <netdb.h>
#include <stdarg.h>
#include <sys/socket.h>

enum {
    MOST_REDIRECTIONS = 5,
    RECEIVE_BYTES = 256 << 10, /* hiredis by itself reads 16 KB at a time. */
};

/* A node of a cluster has little time to introduce itself, since there are others to ask. */
static const struct timeval connect_timeout = {.tv_sec = 2}, greeting_timeout = {.tv_sec = 2},
                            reply_timeout = {.tv_sec = REDIS_PATIENCE_MS / 1000};

/* Where the key is to be had. A node that is importing its slot wants ASKING before each command.
 */
struct lead {
    struct redis_node node;
    bool is_importing;
};

struct redis {
    redisContext *context;
    struct redis_address address;
    enum redis_mode mode;
    struct lead lead, redirection; /* The latter has no host unless there was one. */
    unsigned move_count;
    size_t owed_askings; /* Replies to ASKING, each of which comes before a command's own. */
    bool has_passed_asking;
    int64_t active_ms; /* When bytes last went either way. */
    bool is_broken;
    /* For redis_receive_strings(): the bytes end to end, then each string's length and depth. */
    GString *bytes, *texts, *depths;
    redisReplyObjectFunctions *usual_functions;
    struct redis_cut cut;
    bool is_error, is_whole, is_cut;
    char received[RECEIVE_BYTES];
};

static bool fail(struct redis *redis, const char *cause, struct error *error) {
    struct redis_node node = redis->lead.node;
    redis->is_broken = true;
    if (redis->mode != REDIS_CLUSTER && redis->address.seed_count == 1)
        return error_set(error, ERROR_UNAVAILABLE, "%s: %s", redis->address.label, cause);
    redis_roster_put_last(&redis->address, node);
    return error_set(error, ERROR_UNAVAILABLE, "%s: node %s:%d: %s", redis->address.label,
                     node.host, node.port, cause);
}

/* A node that does not say its host has that of the node that speaks of it. */
static struct redis_node named_node(const struct redis *redis, struct text host, int port) {
    struct redis_node own = redis->lead.node;
    g_autofree char *name = host.length > 0 ? g_strndup(host.bytes, host.length) : NULL;
    return (struct redis_node){g_intern_string(name       ? name
                                               : own.port ? own.host
                                                          : "127.0.0.1"),
                               port};
}

/* Of "MOVED SLOT HOST:PORT", or the same with ASK. */
static void note_redirection(struct redis *redis, const char *reply) {
    const char *space = strrchr(reply, ' '), *colon = strrchr(space, ':');
    gint64 port;
    if (colon && g_ascii_string_to_signed(colon + 1, 10, 1, UINT16_MAX, &port, NULL))
        redis->redirection = (struct lead){
            named_node(redis, text_between(space + 1, colon), (int)port), *reply == 'A'};
}

static bool starts_with_any(const char *reply, const char *const *prefixes) {
    while (*prefixes && !g_str_has_prefix(reply, *prefixes))
        prefixes++;
    return *prefixes != NULL;
}

static bool refuse(struct redis *redis, const char *reply, struct error *error) {
    static const char *const redirecting[] = {"MOVED ", "ASK ", NULL};
    static const char *const deposed[] = {"CLUSTERDOWN",
                                          "MASTERDOWN",
                                          "READONLY",
                                          "UNBLOCKED",
                                          "ERR WAIT cannot be used with replica",
                                          NULL};
    static const char *const passing[] = {
        "LOADING", "BUSY ", "OOM", "MISCONF", "NOREPLICAS", "TRYAGAIN", "ERR max number of clients",
        NULL};
    bool is_redirection = starts_with_any(reply, redirecting);
    bool is_deposed = starts_with_any(reply, deposed);
    if (is_redirection) {
        note_redirection(redis, reply);
        redis_roster_set_mode(&redis->address, REDIS_CLUSTER);
    }
    /* Outside a cluster too, since the name or a proxy may lead to the new master by now. */
    if (is_deposed)
        return fail(redis, reply, error);
    redis->is_broken |= is_redirection;
    if (g_str_has_prefix(reply, "NOAUTH"))
        reply = "NOAUTH it needs a password, as in redis://:PASSWORD@HOST";
    /* Redis quotes the arguments of a command that it does not know, AUTH's among them. */
    const char *quoted = strstr(reply, ", with args beginning");
    bool may_pass = is_redirection || starts_with_any(reply, passing);
    return error_set(error, may_pass ? ERROR_UNAVAILABLE : ERROR_IO, "%s: %.*s",
                     redis->address.label, quoted ? (int)(quoted - reply) : 200, reply);
}

bool redis_has_said(const struct error *error, const char *code) {
    g_autofree char *word = g_strconcat(": ", code, " ", NULL);
    return strstr(error->message, word) != NULL;
}

bool redis_is_broken(const struct redis *redis) {
    return redis->is_broken;
}

bool redis_is_redirected(const struct redis *redis) {
    return redis->redirection.node.host != NULL;
}

bool redis_is_clustered(const struct redis *redis) {
    return redis->mode == REDIS_CLUSTER;
}

unsigned redis_move_count(const struct redis *redis) {
    return redis->move_count;
}

static void ask_if_importing(struct redis *redis) {
    if (redis->lead.is_importing) {
        redisAppendCommand(redis->context, "ASKING");
        redis->owed_askings++;
    }
}

/* If hiredis cannot append, it marks the context, and sending fails. */
static void append(struct redis *redis, const char *format, va_list arguments) {
    ask_if_importing(redis);
    redisvAppendCommand(redis->context, format, arguments);
}

static redisReply *exchange(struct redis *redis, struct error *error) {
    redisReply *reply = NULL;
    return redis_send(redis, error) && redis_receive(redis, true, &reply, error) ? reply : NULL;
}

/* For a command whose reply says nothing more than that it worked. */
static bool confirm(struct redis *redis, struct error *error) {
    g_autoptr(redisReply) reply = exchange(redis, error);
    return reply != NULL;
}

static bool log_in(struct redis *redis, struct error *error) {
    const struct redis_address *address = &redis->address;
    if (address->password) {
        if (address->user)
            redis_append(redis, "AUTH %s %s", address->user, address->password);
        else
            redis_append(redis, "AUTH %s", address->password);
        if (!confirm(redis, error))
            return false;
    }
    if (address->database == 0)
        return true;
    redis_append(redis, "SELECT %d", address->database);
    return confirm(redis, error);
}

/* Any user may send HELLO. A server that does not know it is taken for a plain one. */
static bool find_mode(struct redis *redis, struct error *error) {
    redis_append(redis, "HELLO");
    g_autoptr(redisReply) reply = exchange(redis, error);
    if (!reply && (error->kind == ERROR_UNAVAILABLE || redis_has_said(error, "NOAUTH") ||
                   redis_has_said(error, "DENIED")))
        return false;
    bool is_cluster = false;
    for (size_t i = 0; reply && i + 1 < reply->elements; i += 2)
        is_cluster |= g_strcmp0(reply->element[i]->str, "mode") == 0 &&
                      g_strcmp0(reply->element[i + 1]->str, "cluster") == 0;
    if (!is_cluster && redis->address.seed_count > 1)
        return reply &&
               error_set(error, ERROR_IO,
                         "%s: several servers must be nodes of a Redis Cluster, and %s:%d is not",
                         redis->address.label, redis->lead.node.host, redis->lead.node.port);
    redis->mode = is_cluster ? REDIS_CLUSTER : REDIS_PLAIN;
    redis_roster_set_mode(&redis->address, redis->mode);
    return true;
}

static bool set_timeout(struct redis *redis, struct timeval timeout, struct error *error) {
    return redisSetTimeout(redis->context, timeout) == REDIS_OK ||
           fail(redis, redis->context->errstr, error);
}

/* Takes a new context in place of the last. Returns why it is of no use, or NULL. */
static const char *adopt(struct redis *redis, redisContext *context) {
    redisFree(redis->context);
    if (!(redis->context = context))
        return g_strerror(ENOMEM);
    return context->err                          ? context->errstr
           : self_connection_detect(context->fd) ? g_strerror(ECONNREFUSED)
                                                 : NULL;
}

/* hiredis would try only one of a name's addresses, and none of IPv6 if it has any of IPv4. */
static const char *dial_any_address(struct redis *redis, struct redis_node node) {
    struct addrinfo *addresses;
    int failure =
        getaddrinfo(node.host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &addresses);
    if (failure)
        return gai_strerror(failure);
    const char *cause = "it has no address";
    for (const struct addrinfo *each = addresses; each && cause; each = each->ai_next) {
        char host[NI_MAXHOST];
        if (getnameinfo(each->ai_addr, each->ai_addrlen, host, sizeof host, NULL, 0,
                        NI_NUMERICHOST) == 0)
            cause = adopt(redis, redisConnectWithTimeout(host, node.port, connect_timeout));
    }
    freeaddrinfo(addresses);
    return cause;
}

static bool dial(struct redis *redis, struct error *error) {
    struct redis_node node = redis->lead.node;
    const char *cause = node.port
                            ? dial_any_address(redis, node)
                            : adopt(redis, redisConnectUnixWithTimeout(node.host, connect_timeout));
    return !cause || fail(redis, cause, error);
}

static bool open_node(struct redis *redis, struct lead lead, struct error *error) {
    struct redis_node node = lead.node;
    redis->lead = (struct lead){node};
    redis->redirection = (struct lead){0};
    redis->owed_askings = 0;
    redis->is_broken = redis->has_passed_asking = false;
    bool has_others = redis->mode == REDIS_CLUSTER || redis->address.seed_count > 1;
    if (!dial(redis, error) ||
        !set_timeout(redis, has_others ? greeting_timeout : reply_timeout, error) ||
        !log_in(redis, error) || (redis->mode == REDIS_UNKNOWN && !find_mode(redis, error)))
        return false;
    redis->lead = lead;
    redis->usual_functions = redis->context->reader->fn;
    /* Keep the reader's buffer, or each large reply would allocate it anew. */
    redis->context->reader->maxbuf = (size_t)16 * RECEIVE_BYTES;
    if (node.port)
        redisEnableKeepAlive(redis->context);
    return true;
}

/* CLUSTER SLOTS answers [[first, last, [host, port, ...], ...], ...]. */
static bool learn_nodes(struct redis *redis, struct error *error) {
    redis_append(redis, "CLUSTER SLOTS");
    g_autoptr(redisReply) ranges = exchange(redis, error);
    if (!ranges)
        return false;
    g_autoptr(GArray) nodes = g_array_new(FALSE, FALSE, sizeof(struct redis_node));
    g_array_append_val(nodes, redis->lead.node);
    for (size_t range = 0; range < ranges->elements; range++)
        for (size_t i = 2; i < ranges->element[range]->elements; i++) {
            const redisReply *about = ranges->element[range]->element[i];
            if (about->elements < 2 || about->element[1]->integer <= 0)
                continue;
            struct redis_node node =
                named_node(redis, redis_text(about->element[0]), (int)about->element[1]->integer);
            g_array_append_val(nodes, node);
        }
    redis_roster_replace(&redis->address, nodes);
    return true;
}

/* Goes from a node to the one that has the key. The source of a slot that is moving sends away only
 * for keys that it lacks, and never makes those again; so it is right to stay with the importer. */
static bool follow(struct redis *redis, struct lead lead, struct error *error) {
    for (int hop = 0; hop < MOST_REDIRECTIONS && open_node(redis, lead, error); hop++) {
        if (redis->mode == REDIS_PLAIN)
            return true;
        redis_append(redis, "EXISTS %s", redis->address.key);
        if (confirm(redis, error) && learn_nodes(redis, error))
            return set_timeout(redis, reply_timeout, error);
        if (!redis_is_redirected(redis))
            break;
        lead = redis->redirection;
    }
    redis->is_broken = true;
    redis->redirection = (struct lead){0};
    return false;
}

static bool find_master(struct redis *redis, struct error *error) {
    g_autoptr(GArray) nodes = redis_roster_nodes(&redis->address, &redis->mode);
    int64_t deadline_ms = clock_steady_ms() + REDIS_PATIENCE_MS;
    for (guint i = 0; i < nodes->len; i++) {
        struct redis_node node = g_array_index(nodes, struct redis_node, i);
        if (follow(redis, (struct lead){node}, error))
            return true;
        /* If it named a master that is down, the others would name the same. Or it is out of date,
         * so the next attempt starts with another. */
        bool has_named_another = !redis_node_equal(redis->lead.node, node);
        redis_roster_put_last(&redis->address, node);
        if (has_named_another || error->kind != ERROR_UNAVAILABLE ||
            clock_steady_ms() >= deadline_ms)
            break;
    }
    return false;
}

struct redis *redis_connect(const struct redis_address *address, struct error *error) {
    struct redis *redis = g_new0(struct redis, 1);
    redis->address = *address;
    redis->bytes = g_string_new(NULL);
    redis->texts = g_string_new(NULL);
    redis->depths = g_string_new(NULL);
    if (!find_master(redis, error))
        g_clear_pointer(&redis, redis_close);
    return redis;
}

void redis_close(struct redis *redis) {
    if (!redis)
        return;
    redisFree(redis->context);
    g_string_free(redis->bytes, TRUE);
    g_string_free(redis->texts, TRUE);
    g_string_free(redis->depths, TRUE);
    g_free(redis);
}

bool redis_is_left_behind(const struct redis *redis) {
    struct error ignored;
    struct redis *fresh =
        redis_is_clustered(redis) ? redis_connect(&redis->address, &ignored) : NULL;
    bool has_moved = fresh && !redis_node_equal(fresh->lead.node, redis->lead.node);
    redis_close(fresh);
    return has_moved;
}

int redis_descriptor(const struct redis *redis) {
    return redis->context->fd;
}

bool redis_send(struct redis *redis, struct error *error) {
    errno = 0;
    for (int done = 0; !done;)
        if (redisBufferWrite(redis->context, &done) != REDIS_OK)
            return fail(redis, errno == EAGAIN ? "Redis does not answer" : redis->context->errstr,
                        error);
    redis->active_ms = clock_steady_ms();
    return true;
}

void redis_append(struct redis *redis, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    append(redis, format, arguments);
    va_end(arguments);
}

void redis_append_words(struct redis *redis, const struct text *words, size_t count) {
    g_autofree const char **starts = g_new(const char *, count);
    g_autofree size_t *lengths = g_new(size_t, count);
    for (size_t i = 0; i < count; i++) {
        starts[i] = words[i].bytes;
        lengths[i] = words[i].length;
    }
    ask_if_importing(redis);
    redisAppendCommandArgv(redis->context, (int)count, starts, lengths);
}

static bool is_overdue(const struct redis *redis) {
    return clock_steady_ms() >= redis->active_ms + REDIS_PATIENCE_MS;
}

static bool receive_any(struct redis *redis, bool wait, void **reply, struct error *error) {
    redisContext *context = redis->context;
    for (;;) {
        if (redisGetReplyFromReader(context, reply) != REDIS_OK)
            return fail(redis, context->errstr, error);
        if (*reply || redis->is_cut)
            return true;
        /* Or else a writer would wait its full patience for each partition of a silent master. */
        bool blocks = wait && !is_overdue(redis);
        ssize_t got = recv(context->fd, redis->received, RECEIVE_BYTES, blocks ? 0 : MSG_DONTWAIT);
        if (got > 0) {
            redisReaderFeed(context->reader, redis->received, (size_t)got);
            redis->active_ms = clock_steady_ms();
        } else if (got == 0)
            return fail(redis, "Redis closed the connection", error);
        else if (errno == EAGAIN)
            return !wait || fail(redis, "Redis does not answer", error);
        else if (errno != EINTR)
            return fail(redis, g_strerror(errno), error);
    }
}

static void forget_strings(struct redis *redis) {
    redis->bytes->len = redis->texts->len = redis->depths->len = 0;
    redis->is_error = redis->is_whole = false;
}

static bool receive(struct redis *redis, bool wait, void **reply, struct error *error) {
    if (redis->owed_askings > 0 && !redis->has_passed_asking) {
        if (!receive_any(redis, wait, reply, error))
            return false;
        if (!*reply)
            return true;
        if (redis->context->reader->fn->freeObject)
            freeReplyObject(*reply);
        *reply = NULL;
        forget_strings(redis);
        redis->owed_askings--;
        redis->has_passed_asking = true;
    }
    if (!receive_any(redis, wait, reply, error))
        return false;
    redis->has_passed_asking &= !*reply;
    return true;
}

static const char *find_refusal(const redisReply *reply) {
    for (size_t i = 0; i < reply->elements; i++)
        if (reply->element[i]->type == REDIS_REPLY_ERROR)
            return reply->element[i]->str;
    return reply->type == REDIS_REPLY_ERROR ? reply->str : NULL;
}

bool redis_receive(struct redis *redis, bool wait, redisReply **reply, struct error *error) {
    if (!receive(redis, wait, (void **)reply, error))
        return false;
    const char *refusal = *reply ? find_refusal(*reply) : NULL;
    if (!refusal)
        return true;
    refuse(redis, refusal, error);
    g_clear_pointer(reply, freeReplyObject);
    return false;
}

static void *note_string(const redisReadTask *task, char *bytes, size_t length) {
    struct redis *redis = task->privdata;
    uint8_t depth = 0;
    for (const redisReadTask *parent = task->parent; parent; parent = parent->parent)
        depth++;
    if ((redis->is_cut |= depth == redis->cut.depth && redis->bytes->len > redis->cut.most_bytes))
        return redis;
    struct text text = {NULL, length};
    redis->is_error |= task->type == REDIS_REPLY_ERROR;
    buffer_append(redis->bytes, (struct text){bytes, length});
    buffer_append(redis->texts, BYTES_OF(text));
    g_string_append_c(redis->depths, (char)depth);
    return redis;
}

bool redis_receive_strings(struct redis *redis, struct redis_cut cut, bool *has_arrived,
                           struct redis_strings *strings, struct error *error) {
    /* Without a function for them, hiredis makes no object of arrays and numbers. */
    static redisReplyObjectFunctions only_strings = {.createString = note_string};
    redisReader *reader = redis->context->reader;
    void *reply;
    if (redis->is_whole)
        forget_strings(redis);
    reader->fn = &only_strings;
    reader->privdata = redis;
    redis->cut = cut;
    if (!receive(redis, false, &reply, error))
        return false;
    if (!(*has_arrived = redis->is_whole = reply || redis->is_cut))
        return !is_overdue(redis) || fail(redis, "Redis does not answer", error);
    redis->is_broken |= redis->is_cut;
    if (reply)
        reader->fn = redis->usual_functions;
    if (redis->is_error)
        return refuse(redis, redis->bytes->str, error);
    struct text *texts = (void *)redis->texts->str;
    for (size_t i = 0, offset = 0; i < redis->depths->len; offset += texts[i++].length)
        texts[i].bytes = redis->bytes->str + offset;
    *strings = (struct redis_strings){redis->depths->len, texts,
                                      (const uint8_t *)redis->depths->str, redis->is_cut};
    return true;
}

redisReply *redis_call(struct redis *redis, struct error *error, const char *format, ...) {
    for (int hop = 0;; hop++) {
        va_list arguments;
        va_start(arguments, format);
        append(redis, format, arguments);
        va_end(arguments);
        redisReply *reply = exchange(redis, error);
        if (reply || !redis_is_redirected(redis) || hop == MOST_REDIRECTIONS)
            return reply;
        redis->mode = REDIS_CLUSTER;
        redis->move_count++;
        if (!follow(redis, redis->redirection, error))
            return NULL;
    }
}
