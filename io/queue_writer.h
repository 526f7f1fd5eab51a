/* Adds entries to a Redis stream or list. While Redis is down or full it says so once, waits, and
 * sends again what was not confirmed. */
#pragma once

#include "io/redis.h"

struct queue_writer;

struct queue_patience {
    bool waits_at_first;             /* Or else Redis must be there at first. */
    bool (*gives_up)(void *context); /* Asked every so often while it waits. */
    void *context;
};

struct queue_writer *queue_writer_open(const struct redis_address *address,
                                       struct queue_patience patience, struct error *error);
void queue_writer_close(struct queue_writer *writer); /* NULL is allowed. */

/* Entries are sent every so often, and by queue_writer_flush(). */
bool queue_writer_add(struct queue_writer *writer, struct text payload, struct error *error);
bool queue_writer_flush(struct queue_writer *writer, struct error *error);
