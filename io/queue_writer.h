/* Adds batches to a Redis stream or list, as an entry for each partition that has rows in them.
 * While Redis is down or full, or lacks the replicas that the address asks for, it says so once,
 * waits, and sends again what was not confirmed. */
#pragma once

#include "core/arithmetic.h"
#include "core/batch.h"
#include "io/redis_address.h"

struct queue_writer;

struct queue_patience {
    bool waits_at_first;             /* Or else Redis must be there at first. */
    bool (*gives_up)(void *context); /* Asked every so often while it waits. */
    void *context;
};

/* An option parser into a struct redis_address that can be written to. */
bool queue_writer_parse(const char *text, void *address, struct error *error);

/* Appends the payload of an entry. */
typedef void entry_encoder(GString *out, const struct batch *batch);

struct queue_writer *queue_writer_open(const struct redis_address *address, entry_encoder *encode,
                                       struct queue_patience patience, struct error *error);
void queue_writer_close(struct queue_writer *writer); /* NULL is allowed. */

/* Names a batch. One writer's serials rise from 1. Stored. */
struct queue_stamp {
    uint64_t writer, serial;
};

/* For a new writer, before its first batch. */
static inline struct queue_stamp queue_stamp_new(void) {
    return (struct queue_stamp){random_word()};
}

/* Sends a batch, unless Redis has had its stamp or a later one. It keeps each writer's last in a
 * key beside the queue, for a week. */
bool queue_writer_send_once(struct queue_writer *writer, const struct batch *batch,
                            struct queue_stamp stamp, struct error *error);
/* Deletes the key of the last stamp, if it can, once that writer will repeat nothing. */
void queue_writer_retire(struct queue_writer *writer);

/* Or else entries are sent every so often, and by queue_writer_flush(), under stamps of the
 * writer's own. */
bool queue_writer_add(struct queue_writer *writer, const struct batch *batch, struct error *error);
bool queue_writer_flush(struct queue_writer *writer, struct error *error);
