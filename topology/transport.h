/* ZeroMQ sockets between tasks: inproc within a process, and ipc between processes. */
#pragma once

#include "topology/board.h"

#include <zmq.h>

/* What a process knows of the run that it is part of. */
struct run {
    const struct topology *topology;
    struct board *board;
    const char *socket_folder; /* Private to the user. NULL if there is only one process. */
    unsigned process;          /* As given by process_of_slot(). */
    void *context;             /* ZeroMQ's. */
};

/* Slots with the same number share a process. */
unsigned process_of_slot(const struct topology *topology, unsigned slot);

enum channel {
    CHANNEL_DATA,    /* Batches in, credit out. */
    CHANNEL_CONTROL, /* Requests in, replies out. */
};

/* A task's own end of a channel, a ROUTER; and another's way to it, a DEALER. Neither ever drops or
 * blocks a message, so their users must bound what they send. Release them with zmq_close(). */
void *transport_listen(const struct run *run, unsigned task, enum channel channel,
                       struct error *error);
void *transport_connect(const struct run *run, unsigned task, enum channel channel,
                        struct error *error);

/* A message that a ROUTER has received. */
struct envelope {
    zmq_msg_t sender, body;
};

void envelope_init(struct envelope *envelope);
void envelope_destroy(struct envelope *envelope);
/* False if nothing is waiting. */
bool envelope_receive(struct envelope *envelope, void *router);
void envelope_reply(struct envelope *envelope, void *router, struct text reply);

/* The message's bytes, after moving them if they were not aligned to 8. */
struct text message_text(zmq_msg_t *message);
