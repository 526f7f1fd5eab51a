/* ZeroMQ sockets between tasks: inproc within a process, ipc between processes, and TCP with CURVE
 * between hosts. */
#pragma once

#include "topology/run.h"

#include <zmq.h>

enum channel {
    CHANNEL_DATA,    /* Batches in, credit out. */
    CHANNEL_CONTROL, /* Requests in, replies out. */
};

/* A task's own end of a channel, a ROUTER; and another's way to it, a DEALER. Neither ever drops or
 * blocks a message, so their users must bound what they send. Release them with zmq_close(). */
void *transport_listen(const struct run *run, unsigned task, enum channel channel,
                       struct error *error);
/* If the task is on another host and `breaks` is not NULL, it gets a socket that becomes readable
 * when the connection is made or breaks. Close that one last. */
void *transport_connect(const struct run *run, unsigned task, enum channel channel, void **breaks,
                        struct error *error);
/* Whether messages may have been lost. `has_connected` starts false, and is kept between calls. */
bool transport_has_broken(void *breaks, bool *has_connected);

/* The socket of a host's link: on the first host a ROUTER, and on the others a DEALER to it that
 * drops what it cannot send. */
void *transport_open_link(const struct run *run, struct error *error);

/* A DEALER to the link of another node of a cluster, which drops what it cannot send. */
void *transport_reach_node(const struct run *run, const struct host *node, struct error *error);

/* Lets a ROUTER be reached from within this process too, as if it were that task's control channel.
 */
bool transport_listen_within(void *router, unsigned task, struct error *error);
/* A DEALER to the control channel of a task in another run on this host; or, with no folder, within
 * this process. */
void *transport_connect_at(const struct run *run, const char *socket_folder, unsigned task,
                           struct error *error);

/* One frame. A signal makes even ZeroMQ's calls that do not wait fail, and a plug-in may have
 * handlers, so these try again. Sending never waits. */
bool transport_send(void *socket, zmq_msg_t *frame, int flags);
bool transport_send_bytes(void *socket, struct text bytes, int flags);
bool transport_receive(void *socket, zmq_msg_t *frame, int flags);

/* The message's bytes, after moving them if they were not aligned to 8. */
struct text message_text(zmq_msg_t *message);
