#include "topology/transport.h"

#include <errno.h>

unsigned process_of_slot(const struct topology *topology, unsigned slot) {
    bool is_thread = slot < topology->task_count &&
                     topology_node_of_task(topology, slot)->placement == PLACEMENT_THREAD;
    return is_thread ? 0 : slot + 1;
}

static void set_option(void *socket, int option, int value) {
    zmq_setsockopt(socket, option, &value, sizeof value);
}

static void *new_socket(const struct run *run, int type, struct error *error) {
    void *socket = zmq_socket(run->context, type);
    if (!socket) {
        error_from_errno(error, "cannot open a socket");
        return NULL;
    }
    set_option(socket, ZMQ_LINGER, 0);
    set_option(socket, ZMQ_SNDHWM, 0);
    set_option(socket, ZMQ_RCVHWM, 0);
    /* Tasks start together, so a first attempt often comes a moment too early. */
    set_option(socket, ZMQ_RECONNECT_IVL, 1);
    set_option(socket, ZMQ_RECONNECT_IVL_MAX, 100);
    /* A whole batch per system call. */
    set_option(socket, ZMQ_SNDBUF, 1 << 20);
    return socket;
}

static bool attach(int (*how)(void *, const char *), void *socket, const char *folder,
                   unsigned task, enum channel channel, struct error *error) {
    char endpoint[PATH_MAX];
    g_snprintf(endpoint, sizeof endpoint, "%s%s/%u%c", folder ? "ipc://" : "inproc://",
               folder ? folder : "", task, "dc"[channel]);
    return how(socket, endpoint) == 0 || error_from_errno(error, "cannot use %s", endpoint);
}

void *transport_listen(const struct run *run, unsigned task, enum channel channel,
                       struct error *error) {
    void *socket = new_socket(run, ZMQ_ROUTER, error);
    if (socket && !(attach(zmq_bind, socket, NULL, task, channel, error) &&
                    (!run->socket_folder ||
                     attach(zmq_bind, socket, run->socket_folder, task, channel, error))))
        g_clear_pointer(&socket, zmq_close);
    return socket;
}

void *transport_connect(const struct run *run, unsigned task, enum channel channel,
                        struct error *error) {
    void *socket = new_socket(run, ZMQ_DEALER, error);
    bool is_here = process_of_slot(run->topology, task) == run->process;
    if (socket &&
        !attach(zmq_connect, socket, is_here ? NULL : run->socket_folder, task, channel, error))
        g_clear_pointer(&socket, zmq_close);
    return socket;
}

void envelope_init(struct envelope *envelope) {
    zmq_msg_init(&envelope->sender);
    zmq_msg_init(&envelope->body);
}

void envelope_destroy(struct envelope *envelope) {
    zmq_msg_close(&envelope->sender);
    zmq_msg_close(&envelope->body);
}

bool envelope_receive(struct envelope *envelope, void *router) {
    return zmq_msg_recv(&envelope->sender, router, ZMQ_DONTWAIT) >= 0 &&
           zmq_msg_recv(&envelope->body, router, 0) >= 0;
}

void envelope_reply(struct envelope *envelope, void *router, struct text reply) {
    zmq_send(router, zmq_msg_data(&envelope->sender), zmq_msg_size(&envelope->sender), ZMQ_SNDMORE);
    zmq_send(router, reply.bytes, reply.length, 0);
}

struct text message_text(zmq_msg_t *message) {
    size_t length = zmq_msg_size(message);
    if ((uintptr_t)zmq_msg_data(message) % 8 != 0) {
        zmq_msg_t aligned;
        zmq_msg_init_size(&aligned, length);
        memcpy(zmq_msg_data(&aligned), zmq_msg_data(message), length);
        zmq_msg_move(message, &aligned);
    }
    return (struct text){zmq_msg_data(message), length};
}
