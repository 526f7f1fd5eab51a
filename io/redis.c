#include "io/redis.h"

#include "core/time.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/socket.h>

enum {
    DEFAULT_PORT = 6379,
    RECEIVE_BYTES = 256 << 10, /* hiredis by itself reads 16 KB at a time. */
};

static const struct timeval connect_timeout = {.tv_sec = 2},
                            reply_timeout = {.tv_sec = REDIS_PATIENCE_MS / 1000};

struct redis {
    redisContext *context;
    struct redis_address address;
    int64_t active_ms; /* When bytes last went either way. */
    bool is_broken;
    /* For redis_receive_strings(): the bytes end to end, then each string's length and depth. */
    GString *bytes, *texts, *depths;
    bool is_error, is_whole;
    char received[RECEIVE_BYTES];
};

bool redis_is_url(const char *text) {
    /* Even a mistyped one, so that its password is not shown as if it were a file's name. */
    return g_str_has_prefix(text, "redis:") || g_str_has_prefix(text, "rediss:") ||
           g_str_has_prefix(text, "redis+unix:");
}

static bool parse_database(const char *text, struct redis_address *address, struct error *error) {
    gint64 database = 0;
    if (*text && !g_ascii_string_to_signed(text, 10, 0, INT_MAX, &database, NULL))
        return error_set(error, ERROR_CONFIG, "must have a number for its database");
    address->database = (int)database;
    return true;
}

static bool parse_query(const char *query, struct redis_address *address, struct error *error) {
    GUriParamsIter parameters;
    g_autoptr(GError) failure = NULL;
    g_uri_params_iter_init(&parameters, query ? query : "", -1, "&", G_URI_PARAMS_NONE);
    for (;;) {
        g_autofree char *name = NULL, *value = NULL;
        if (!g_uri_params_iter_next(&parameters, &name, &value, &failure) && !failure)
            return true;
        if (!failure && strcmp(name, "db") == 0) {
            if (!parse_database(value, address, error))
                return false;
        } else if (!failure && !address->key && *value &&
                   (strcmp(name, "stream") == 0 || strcmp(name, "list") == 0)) {
            address->key = g_intern_string(value);
            address->is_list = strcmp(name, "list") == 0;
        } else {
            return error_set(error, ERROR_CONFIG, "may end in ?stream=KEY or ?list=KEY, and db=N");
        }
    }
}

static const char *unescaped(const char *text) {
    g_autofree char *plain = text && *text ? g_uri_unescape_string(text, NULL) : NULL;
    return g_intern_string(plain);
}

bool redis_address_parse(const char *text, void *value, struct error *error) {
    struct redis_address *address = value;
    g_autoptr(GUri) uri = g_uri_parse(text, G_URI_FLAGS_HAS_PASSWORD | G_URI_FLAGS_ENCODED, NULL);
    if (!uri || !redis_is_url(text) || !g_str_has_prefix(strchr(text, ':'), "://"))
        return error_set(error, ERROR_CONFIG, "must be a URL such as redis://localhost:6379");
    if (strcmp(g_uri_get_scheme(uri), "rediss") == 0)
        return error_set(error, ERROR_CONFIG, "must not ask for TLS, which hiredis 0.14 lacks");
    g_autofree char *label = g_uri_to_string_partial(uri, G_URI_HIDE_USERINFO);
    const char *path = g_uri_get_path(uri), *host = unescaped(g_uri_get_host(uri));
    *address = (struct redis_address){
        .port = g_uri_get_port(uri) > 0 ? g_uri_get_port(uri) : DEFAULT_PORT,
        .user = unescaped(g_uri_get_user(uri)),
        .password = unescaped(g_uri_get_password(uri)),
        .label = g_intern_string(label),
    };
    /* As for redis-cli, a lone word before the @ is the password. */
    if (!address->password)
        address->password = g_steal_pointer(&address->user);
    if (strcmp(g_uri_get_scheme(uri), "redis") == 0)
        address->host = host ? host : "127.0.0.1";
    else if (!(address->socket_path = unescaped(path)))
        return error_set(error, ERROR_CONFIG, "must have the path of a socket");
    if ((address->host && !parse_database(path + (*path == '/'), address, error)) ||
        !parse_query(g_uri_get_query(uri), address, error))
        return false;
    if (!address->key)
        address->key = "reports";
    return true;
}

static bool fail(struct redis *redis, const char *cause, struct error *error) {
    redis->is_broken = true;
    return error_set(error, ERROR_UNAVAILABLE, "%s: %s", redis->address.label, cause);
}

static bool refuse(const struct redis *redis, const char *reply, struct error *error) {
    static const char *const passing[] = {"LOADING",    "BUSY ",     "OOM",
                                          "MASTERDOWN", "READONLY",  "MISCONF",
                                          "NOREPLICAS", "UNBLOCKED", "ERR max number of clients"};
    enum error_kind kind = ERROR_IO;
    for (size_t i = 0; i < G_N_ELEMENTS(passing); i++)
        if (g_str_has_prefix(reply, passing[i]))
            kind = ERROR_UNAVAILABLE;
    /* Redis quotes the arguments of a command that it does not know, AUTH's among them. */
    const char *quoted = strstr(reply, ", with args beginning");
    return error_set(error, kind, "%s: %.*s", redis->address.label,
                     quoted ? (int)(quoted - reply) : 200, reply);
}

bool redis_is_broken(const struct redis *redis) {
    return redis->is_broken;
}

static bool log_in(struct redis *redis, struct error *error) {
    const struct redis_address *address = &redis->address;
    if (address->password) {
        g_autoptr(redisReply) reply =
            address->user ? redis_call(redis, error, "AUTH %s %s", address->user, address->password)
                          : redis_call(redis, error, "AUTH %s", address->password);
        if (!reply)
            return false;
    }
    if (address->database == 0)
        return true;
    g_autoptr(redisReply) reply = redis_call(redis, error, "SELECT %d", address->database);
    return reply != NULL;
}

struct redis *redis_connect(const struct redis_address *address, struct error *error) {
    struct redis *redis = g_new0(struct redis, 1);
    redis->address = *address;
    redis->bytes = g_string_new(NULL);
    redis->texts = g_string_new(NULL);
    redis->depths = g_string_new(NULL);
    redis->context = address->host
                         ? redisConnectWithTimeout(address->host, address->port, connect_timeout)
                         : redisConnectUnixWithTimeout(address->socket_path, connect_timeout);
    if (redis->context->err || redisSetTimeout(redis->context, reply_timeout) != REDIS_OK) {
        fail(redis, redis->context->errstr, error);
    } else if (log_in(redis, error)) {
        /* Keep the reader's buffer, or each large reply would allocate it anew. */
        redis->context->reader->maxbuf = (size_t)16 * RECEIVE_BYTES;
        if (address->host)
            redisEnableKeepAlive(redis->context);
        return redis;
    }
    redis_close(redis);
    return NULL;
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

int redis_descriptor(const struct redis *redis) {
    return redis->context->fd;
}

bool redis_send(struct redis *redis, struct error *error) {
    for (int done = 0; !done;)
        if (redisBufferWrite(redis->context, &done) != REDIS_OK)
            return fail(redis, redis->context->errstr, error);
    redis->active_ms = clock_steady_ms();
    return true;
}

void redis_append(struct redis *redis, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    redisvAppendCommand(redis->context, format, arguments);
    va_end(arguments);
}

static bool receive(struct redis *redis, bool wait, void **reply, struct error *error) {
    redisContext *context = redis->context;
    for (;;) {
        if (redisGetReplyFromReader(context, reply) != REDIS_OK)
            return fail(redis, context->errstr, error);
        if (*reply)
            return true;
        ssize_t got = recv(context->fd, redis->received, RECEIVE_BYTES, wait ? 0 : MSG_DONTWAIT);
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

bool redis_receive(struct redis *redis, bool wait, redisReply **reply, struct error *error) {
    if (!receive(redis, wait, (void **)reply, error))
        return false;
    if (!*reply || (*reply)->type != REDIS_REPLY_ERROR)
        return true;
    refuse(redis, (*reply)->str, error);
    g_clear_pointer(reply, freeReplyObject);
    return false;
}

static void *note_string(const redisReadTask *task, char *bytes, size_t length) {
    struct redis *redis = task->privdata;
    char depth = 0;
    for (const redisReadTask *parent = task->parent; parent; parent = parent->parent)
        depth++;
    struct text text = {NULL, length};
    redis->is_error |= task->type == REDIS_REPLY_ERROR;
    buffer_append(redis->bytes, (struct text){bytes, length});
    buffer_append(redis->texts, (struct text){(const char *)&text, sizeof text});
    g_string_append_c(redis->depths, depth);
    return redis;
}

bool redis_receive_strings(struct redis *redis, bool *has_arrived, struct redis_strings *strings,
                           struct error *error) {
    /* Without a function for them, hiredis makes no object of arrays and numbers. */
    static redisReplyObjectFunctions only_strings = {.createString = note_string};
    redisReader *reader = redis->context->reader;
    void *reply;
    if (redis->is_whole)
        redis->bytes->len = redis->texts->len = redis->depths->len = 0;
    reader->fn = &only_strings;
    reader->privdata = redis;
    if (!receive(redis, false, &reply, error))
        return false;
    if (!(*has_arrived = redis->is_whole = reply != NULL))
        return clock_steady_ms() < redis->active_ms + REDIS_PATIENCE_MS ||
               fail(redis, "Redis does not answer", error);
    if (redis->is_error)
        return refuse(redis, redis->bytes->str, error);
    struct text *texts = (void *)redis->texts->str;
    for (size_t i = 0, offset = 0; i < redis->depths->len; offset += texts[i++].length)
        texts[i].bytes = redis->bytes->str + offset;
    *strings =
        (struct redis_strings){redis->depths->len, texts, (const uint8_t *)redis->depths->str};
    return true;
}

redisReply *redis_call(struct redis *redis, struct error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    redisvAppendCommand(redis->context, format, arguments);
    va_end(arguments);
    redisReply *reply = NULL;
    return redis_send(redis, error) && redis_receive(redis, true, &reply, error) ? reply : NULL;
}

const char *redis_identity(const struct redis_address *queue, bool peeks) {
    const char *server = !queue->host                            ? queue->socket_path
                         : strcmp(queue->host, "localhost") == 0 ? "127.0.0.1"
                                                                 : queue->host;
    g_autofree char *identity = g_strdup_printf("%s %s in database %d at %s:%d",
                                                !queue->is_list ? "stream"
                                                : peeks         ? "peeked list"
                                                                : "list",
                                                queue->key, queue->database, server, queue->port);
    g_autofree char *valid = g_utf8_make_valid(identity, -1);
    return g_intern_string(valid);
}
