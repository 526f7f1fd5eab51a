/* Connections to Redis, through hiredis. One thread at a time.
 *
 * A connection is for its address's key. In a cluster it leads to the master that has that key now,
 * also while the key's slot is being moved. So a command may name other keys only along with that
 * one, and only of the same slot. */
#pragma once

#include "io/redis_address.h"

#include <hiredis/hiredis.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(redisReply, freeReplyObject)

enum {
    REDIS_PATIENCE_MS = 5000,
    REDIS_QUIET_REDIRECTIONS = 3, /* More of them in a row are an outage. */
};

struct redis;

/* Connects, logs in and selects the database. Errors of a connection start with its label. They are
 * ERROR_UNAVAILABLE if Redis is down, busy or full, or a cluster has no master for the key. */
struct redis *redis_connect(const struct redis_address *address, struct error *error);
void redis_close(struct redis *redis); /* NULL is allowed. */

/* Whether a failure is a refusal by Redis that starts with this code, such as WRONGTYPE. */
bool redis_has_said(const struct error *error, const char *code);

/* Whether the connection is of no further use. */
bool redis_is_broken(const struct redis *redis);
/* Whether it broke only because the key is elsewhere, so that a new one can be made at once. The
 * command that was redirected has had no effect. */
bool redis_is_redirected(const struct redis *redis);

bool redis_is_clustered(const struct redis *redis);
/* For a connection that sends no command with a key, and so is never redirected: whether another
 * node of its cluster has the key by now. It takes a new connection to find out. */
bool redis_is_left_behind(const struct redis *redis);
/* How many times redis_call() has followed the key to another node. */
unsigned redis_move_count(const struct redis *redis);

/* Adds a command, formatted as for redisCommand(), to those that redis_send() will send. */
void redis_append(struct redis *redis, const char *format, ...);
void redis_append_words(struct redis *redis, const struct text *words, size_t count);
bool redis_send(struct redis *redis, struct error *error);

/* Takes the next reply, which the caller frees. If none has arrived and `wait` is false, `*reply`
 * is NULL: poll redis_descriptor(). A reply that is an error fails, as does a transaction's that
 * holds one. */
bool redis_receive(struct redis *redis, bool wait, redisReply **reply, struct error *error);

/* A reply as just its strings, in order. A page of small entries would otherwise spend most of its
 * time in malloc. */
struct redis_strings {
    size_t count;
    const struct text *texts;
    const uint8_t *depths; /* How many arrays each is inside. */
    bool is_cut;           /* The rest is left unread, and so the connection is broken. */
};

/* Beyond so many bytes, a reply is cut before its next string of that depth. */
struct redis_cut {
    size_t most_bytes;
    uint8_t depth;
};

/* As redis_receive() without waiting, but it fails if the reply is overdue. The strings are valid
 * until the next call. Until they have arrived, the connection can be read in no other way. */
bool redis_receive_strings(struct redis *redis, struct redis_cut cut, bool *has_arrived,
                           struct redis_strings *strings, struct error *error);

int redis_descriptor(const struct redis *redis);

/* Sends a command and waits for its reply, following the key if it has moved. No other reply may
 * be outstanding. NULL on failure. */
redisReply *redis_call(struct redis *redis, struct error *error, const char *format, ...);

static inline struct text redis_text(const redisReply *reply) {
    return (struct text){reply->str, reply->len};
}
