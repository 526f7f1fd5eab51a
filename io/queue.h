/* Reads a Redis stream or list a page at a time, with the next page always on its way.
 *
 * A stream is read from a cursor, which leaves no trace in Redis. A list's items are moved, in one
 * atomic step, to a stream beside it and read from there; or only looked at, if it is peeked. */
#pragma once

#include "io/redis.h"

/* A stream entry's id. For a peeked list, `sequence` counts the items from 1. */
struct entry_id {
    uint64_t ms, sequence;
};

static inline bool entry_id_before(struct entry_id a, struct entry_id b) {
    return a.ms < b.ms || (a.ms == b.ms && a.sequence < b.sequence);
}

struct queue_entry {
    struct entry_id id;
    const struct text *texts; /* A name and a value for each field; or a peeked list's one item. */
    size_t text_count;
};

struct queue_options {
    bool peeks;
    bool follows; /* Wait for new entries once all have been read. */
    /* Readers of one stream take turns by stretches of entry time, so they need no coordination. */
    unsigned reader, reader_count;
};

struct queue;

struct queue *queue_open(const struct redis_address *address, struct queue_options options,
                         struct error *error);
void queue_close(struct queue *queue); /* NULL is allowed. */

/* Passes this reader's entries of the next page to `visit`. If no page has arrived, `*got_page` is
 * false: call again when the descriptor is readable, or after the timeout. */
bool queue_read(struct queue *queue, void (*visit)(void *context, const struct queue_entry *entry),
                void *context, bool *got_page, struct error *error);
int queue_descriptor(const struct queue *queue);
int64_t queue_timeout_ms(const struct queue *queue); /* Or -1. */

/* Whether the last page reached the end of the queue. */
bool queue_is_caught_up(const struct queue *queue);
/* This reader has had all its entries up to this one. */
struct entry_id queue_cursor(const struct queue *queue);

/* Deletes the entries up to and with `last`. */
bool queue_release(struct queue *queue, struct entry_id last, struct error *error);
