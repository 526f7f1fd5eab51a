#include "web/occupancy.h"

#include "bolts/grid_requests.h"
#include "core/time.h"
#include "formats/raster.h"
#include "topology/transport.h"

enum {
    PATIENCE_MS = 10000,
    STEP_MS = 10,
};

static const struct option_spec parameters[] = {
    {"area", OPTION_CUSTOM, offsetof(struct grid_request, area), .parse = box_parse,
     .default_text = "-180,-90,180,90"},
    {"size", OPTION_CUSTOM, offsetof(struct grid_request, size), .parse = grid_size_parse,
     .default_text = "1024x1024"},
    {0},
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

static bool receive_share(const struct attempt *attempt, void *socket, GArray *cells) {
    zmq_pollitem_t item = {socket, .events = ZMQ_POLLIN};
    while (zmq_poll(&item, 1, STEP_MS) <= 0)
        if (!may_wait(attempt) || !is_current(attempt))
            return false;
    zmq_msg_t reply;
    const struct pair *pairs;
    zmq_msg_init(&reply);
    zmq_msg_recv(&reply, socket, 0);
    size_t count = pairs_after(message_text(&reply), sizeof(struct grid_reply), &pairs);
    g_array_append_vals(cells, pairs, (guint)count);
    zmq_msg_close(&reply);
    return true;
}

static void close_socket(void *socket) {
    zmq_close(socket);
}

static bool try_to_gather(const struct server *server, const struct attempt *attempt,
                          const struct grid_request *scan, GArray *cells, struct error *error) {
    g_autoptr(GPtrArray) sockets = g_ptr_array_new_with_free_func(close_socket);
    for (unsigned i = 0; i < server->grid->parallelism; i++) {
        void *socket = transport_connect(server->run, server->grid->first_task + i, CHANNEL_CONTROL,
                                         NULL, error);
        if (!socket)
            return false;
        g_ptr_array_add(sockets, socket);
        zmq_send(socket, scan, sizeof *scan, 0);
    }
    for (unsigned i = 0; i < sockets->len; i++)
        if (!receive_share(attempt, sockets->pdata[i], cells))
            return error_set(error, ERROR_IO, "task %s.%u does not answer", server->grid->id, i);
    return true;
}

/* While tasks recover, their grid is older than answers that have been given, so this waits. */
static bool gather(const struct server *server, const struct grid_request *scan, GArray *cells,
                   struct error *error) {
    struct attempt attempt = {server->run, .deadline_ms = clock_steady_ms() + PATIENCE_MS};
    error_set(error, ERROR_IO, "the tasks are still recovering");
    for (; may_wait(&attempt); g_usleep(STEP_MS * 1000)) {
        attempt.generation = board_orders(server->run->board).generation;
        if (is_current(&attempt) &&
            try_to_gather(server, &attempt, scan, g_array_set_size(cells, 0), error) &&
            is_current(&attempt))
            return true;
    }
    return false;
}

void occupancy_handle(const struct request *request, struct response *response) {
    const struct node *grid = request->server->grid;
    struct grid_request scan = {.kind = GRID_OCCUPANCY};
    g_autoptr(GArray) cells = pairs_new();
    struct error error;
    if (!grid || !(grid->traits.grid.measures & 1u << MEASURE_OCCUPANCY)) {
        response_fail(response, HTTP_STATUS_NOT_FOUND, "no grid bolt keeps the occupancy");
    } else if (!request_parse(request, parameters, &scan, &error)) {
        response_fail(response, HTTP_STATUS_BAD_REQUEST, error.message);
    } else if (!gather(request->server, &scan, cells, &error)) {
        response_fail(response, HTTP_STATUS_SERVICE_UNAVAILABLE, error.message);
    } else {
        pairs_total(cells);
        raster_write_csv(response->body, cells, MEASURE_OCCUPANCY);
        response->content_type = "text/csv";
    }
}
