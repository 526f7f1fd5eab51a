/* Signals a process, then adds a report to the queue, and prints how long after the signal a viewer
 * decodes that report's cell, which must be empty before. The server must have the default grid. */
#include "bench/clients/frame.h"
#include "bench/clients/helper.h"

#include <err.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    PATIENCE_S = 30
};

struct trial {
    struct websocket viewer;
    int port;
    const char *view;
    double lon, lat;
    uint32_t column, row;
    bool has_view, has_seen_probe;
};

static void note_cell(void *context, struct frame_cell cell) {
    struct trial *trial = context;
    if (cell.column == trial->column && cell.row == trial->row && cell.weight > 0)
        trial->has_seen_probe = true;
}

static void hear_frame(void *context, struct message frame) {
    struct trial *trial = context;
    struct frame_header header = frame_read_header(frame);
    if (!frame_is_of_view(&header))
        return;
    double cell_degrees = frame_cell_degrees(&header);
    trial->column = (uint32_t)((trial->lon + 180) / cell_degrees);
    trial->row = (uint32_t)((trial->lat + 90) / cell_degrees);
    trial->has_view = true;
    frame_visit_cells(frame, note_cell, trial);
}

static void connect_viewer(struct trial *trial) {
    trial->viewer = websocket_open(trial->port);
    websocket_send_text(&trial->viewer, trial->view);
}

static void receive_or_reconnect(struct trial *trial) {
    char next;
    if (recv(trial->viewer.socket, &next, 1, MSG_PEEK) > 0) {
        websocket_receive(&trial->viewer, hear_frame, trial);
        return;
    }
    websocket_close(&trial->viewer);
    connect_viewer(trial);
}

int main(int argument_count, char **arguments) {
    if (argument_count != 8)
        errx(2, "usage: outage PORT REDIS_PORT VIEW_JSON WEST SOUTH PID SIGNAL");
    /* A little way in from the whole degrees, which may be the edges of cells. */
    struct trial trial = {.port = integer_argument(arguments[1], 1, UINT16_MAX),
                          .view = arguments[3],
                          .lon = integer_argument(arguments[4], -180, 179) + 0.01,
                          .lat = integer_argument(arguments[5], -90, 89) + 0.01};
    redisContext *redis = connect_to_redis(integer_argument(arguments[2], 1, UINT16_MAX));
    pid_t victim = integer_argument(arguments[6], 2, INT_MAX);
    int signal_number = integer_argument(arguments[7], 1, NSIG - 1);
    char report[128];
    (void)snprintf(report, sizeof report, "{\"id\":\"probe-%d\",\"lon\":%.2f,\"lat\":%.2f}",
                   (int)getpid(), trial.lon, trial.lat);

    alarm(PATIENCE_S);
    for (connect_viewer(&trial); !trial.has_view;)
        websocket_receive(&trial.viewer, hear_frame, &trial);
    if (trial.has_seen_probe)
        errx(1, "something is in the probe's cell already");

    double signalled_s = steady_s();
    if (kill(victim, signal_number) != 0)
        err(1, "cannot signal process %d", (int)victim);
    redisAppendCommand(redis, "XADD reports * data %s", report);
    freeReplyObject(receive_from_redis(redis));
    while (!trial.has_seen_probe)
        receive_or_reconnect(&trial);
    printf("{\"outage_ms\":%.3f}\n", (steady_s() - signalled_s) * 1e3);
    redisFree(redis);
    websocket_close(&trial.viewer);
    return 0;
}
