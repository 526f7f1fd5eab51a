#include "topology/inquiry.h"

#include "core/time.h"
#include "topology/transport.h"

enum {
    PATIENCE_MS = 10000,
    STEP_MS = 10,
};

/* One try, within one generation of the tasks. */
struct attempt {
    const struct run *run;
    uint64_t generation;
    int64_t deadline_ms;
};

static bool may_wait(const struct attempt *attempt) {
    return clock_steady_ms() < attempt->deadline_ms && !board_is_stopping(attempt->run->board);
}

static bool is_current(const struct attempt *attempt) {
    struct orders orders = board_orders(attempt->run->board);
    return orders.generation == attempt->generation && !orders.is_recovering;
}

static bool receive_reply(const struct attempt *attempt, void *socket, GPtrArray *replies) {
    zmq_pollitem_t item = {socket, .events = ZMQ_POLLIN};
    while (zmq_poll(&item, 1, STEP_MS) <= 0)
        if (!may_wait(attempt) || !is_current(attempt))
            return false;
    zmq_msg_t reply;
    zmq_msg_init(&reply);
    zmq_msg_recv(&reply, socket, 0);
    g_ptr_array_add(replies, g_bytes_new(zmq_msg_data(&reply), zmq_msg_size(&reply)));
    zmq_msg_close(&reply);
    return true;
}

static void close_socket(void *socket) {
    zmq_close(socket);
}

static bool try_to_ask(const struct attempt *attempt, const struct node *node, struct text request,
                       GPtrArray *replies, struct error *error) {
    g_autoptr(GPtrArray) sockets = g_ptr_array_new_with_free_func(close_socket);
    for (unsigned i = 0; i < node->parallelism; i++) {
        void *socket =
            transport_connect(attempt->run, node->first_task + i, CHANNEL_CONTROL, NULL, error);
        if (!socket)
            return false;
        g_ptr_array_add(sockets, socket);
        zmq_send(socket, request.bytes, request.length, 0);
    }
    for (unsigned i = 0; i < sockets->len; i++)
        if (!receive_reply(attempt, sockets->pdata[i], replies))
            return error_set(error, ERROR_UNAVAILABLE, "task %s.%u does not answer", node->id, i);
    return true;
}

GPtrArray *inquire(const struct run *run, const struct node *node, struct text request,
                   struct error *error) {
    struct attempt attempt = {run, .deadline_ms = clock_steady_ms() + PATIENCE_MS};
    error_set(error, ERROR_UNAVAILABLE, "the tasks are still recovering");
    for (; may_wait(&attempt); g_usleep(STEP_MS * 1000)) {
        g_autoptr(GPtrArray) replies =
            g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
        attempt.generation = board_orders(run->board).generation;
        if (is_current(&attempt) && try_to_ask(&attempt, node, request, replies, error) &&
            is_current(&attempt))
            return g_steal_pointer(&replies);
    }
    return NULL;
}
