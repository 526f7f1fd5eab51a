/* A task's output: it groups rows by consumer and sends them under a credit window. */
#pragma once

#include "topology/message.h"
#include "topology/transport.h"

struct outbox;

struct outbox *outbox_new(const struct run *run, unsigned task, struct error *error);
void outbox_free(struct outbox *outbox); /* NULL is allowed. */

/* `mark` must hold for the output up to and with this batch. */
void outbox_send(struct outbox *outbox, const struct batch *batch, bool is_aside,
                 const struct mark *mark, struct origin origin);
/* Until it is aimed at UINT_MAX, batches go only to the task of that number, whatever the grouping.
 */
void outbox_aim(struct outbox *outbox, unsigned task);
/* Tells the consumers that have not heard `mark` yet. */
void outbox_announce(struct outbox *outbox, const struct mark *mark);

/* Fails if the connection to another host has broken. */
bool outbox_collect_credit(struct outbox *outbox, struct error *error);
/* Whether every consumer is keeping up. Sending works regardless; this is what bounds the queues.
 */
bool outbox_has_credit(const struct outbox *outbox);

/* Whether all that was sent before the last outbox_flag() has been consumed. */
void outbox_flag(struct outbox *outbox);
bool outbox_flag_is_reached(const struct outbox *outbox);
bool outbox_is_empty(const struct outbox *outbox);

/* Adds a zmq_pollitem_t for each socket that outbox_collect_credit() waits on. */
void outbox_add_poll_items(const struct outbox *outbox, GArray *items);
