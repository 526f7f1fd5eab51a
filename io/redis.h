/* Connections to Redis, through hiredis. One thread at a time. */
#pragma once

#include "core/error.h"
#include "core/text.h"

#include <hiredis/hiredis.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(redisReply, freeReplyObject)

/* A queue: a stream or a list on a server. The strings live for ever. */
struct redis_address {
    const char *host; /* Or NULL, with a socket path. */
    const char *socket_path;
    int port, database;
    const char *user, *password;
    const char *key;
    bool is_list;
    const char *label; /* The URL without its credentials, for messages. */
};

bool redis_is_url(const char *text);

/* An option parser into a struct redis_address. It takes
 *   redis://[[USER]:PASSWORD@]HOST[:PORT][/DB][?stream=KEY|list=KEY]
 *   redis+unix://[[USER]:PASSWORD@]/PATH[?db=DB&stream=KEY|list=KEY] */
bool redis_address_parse(const char *text, void *address, struct error *error);

/* The same interned text for any spelling of a queue's address. */
const char *redis_identity(const struct redis_address *queue, bool peeks);

enum {
    REDIS_PATIENCE_MS = 5000
};

struct redis;

/* Connects, logs in and selects the database. Errors of a connection start with its label. They are
 * ERROR_UNAVAILABLE if Redis is down, busy or full. */
struct redis *redis_connect(const struct redis_address *address, struct error *error);
void redis_close(struct redis *redis); /* NULL is allowed. */

/* Whether the connection is of no further use. */
bool redis_is_broken(const struct redis *redis);

/* Adds a command, formatted as for redisCommand(), to those that redis_send() will send. */
void redis_append(struct redis *redis, const char *format, ...);
bool redis_send(struct redis *redis, struct error *error);

/* Takes the next reply, which the caller frees. If none has arrived and `wait` is false, `*reply`
 * is NULL: poll redis_descriptor(). A reply that is an error fails. */
bool redis_receive(struct redis *redis, bool wait, redisReply **reply, struct error *error);

/* A reply as just its strings, in order. A page of small entries would otherwise spend most of its
 * time in malloc. */
struct redis_strings {
    size_t count;
    const struct text *texts;
    const uint8_t *depths; /* How many arrays each is inside. */
};

/* As redis_receive() without waiting, but it fails if the reply is overdue. The strings are valid
 * until the next call. From then on the connection can be read in no other way. */
bool redis_receive_strings(struct redis *redis, bool *has_arrived, struct redis_strings *strings,
                           struct error *error);

int redis_descriptor(const struct redis *redis);

/* Sends a command and waits for its reply. NULL on failure. */
redisReply *redis_call(struct redis *redis, struct error *error, const char *format, ...);

static inline struct text redis_text(const redisReply *reply) {
    return (struct text){reply->str, reply->len};
}
