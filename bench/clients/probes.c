/* Adds reports to the queue at random moments, and times each until a viewer sees its cell change.
 * Every probe is a new target with a cell of its own, in the southern rows of the view, which the
 * feed must leave empty. The server must have the default grid. */
#include "bench/clients/frame.h"
#include "bench/clients/helper.h"

#include <err.h>
#include <math.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    PROBES_PER_ROW = 256,
    MOST_PROBES = 16 * PROBES_PER_ROW,
    MEAN_GAP_MS = 10,
    PATIENCE_S = 5, /* A probe that takes longer is lost. */
};

struct probe {
    double sent_s, seen_s; /* Zero until then. */
};

struct trial {
    struct websocket viewer;
    redisContext *redis;
    int west_degrees, south_degrees;
    double cell_degrees; /* Zero until the view's first frame. */
    uint32_t first_column, first_row;
    struct probe probes[MOST_PROBES];
    int count, sent, seen;
    size_t frames, frame_bytes;
};

static void place_probes(struct trial *trial, double cell_degrees) {
    trial->cell_degrees = cell_degrees;
    trial->first_column = (uint32_t)ceil((trial->west_degrees + 180) / trial->cell_degrees);
    trial->first_row = (uint32_t)ceil((trial->south_degrees + 90) / trial->cell_degrees);
}

static void note_cell(void *context, struct frame_cell cell) {
    struct trial *trial = context;
    uint32_t across = cell.column - trial->first_column, up = cell.row - trial->first_row;
    uint64_t index = (uint64_t)up * PROBES_PER_ROW + across;
    if (across >= PROBES_PER_ROW || index >= (uint64_t)trial->count || cell.weight == 0)
        return;
    struct probe *probe = &trial->probes[index];
    if (probe->sent_s == 0 || cell.weight > 1)
        errx(1, "something other than a probe is in cell %u,%u", cell.column, cell.row);
    if (probe->seen_s == 0) {
        probe->seen_s = steady_s();
        trial->seen++;
    }
}

static void hear_frame(void *context, struct message frame) {
    struct trial *trial = context;
    struct frame_header header = frame_read_header(frame);
    if (!frame_is_of_view(&header))
        return;
    place_probes(trial, frame_cell_degrees(&header));
    trial->frames++;
    trial->frame_bytes += frame.length;
    frame_visit_cells(frame, note_cell, trial);
}

static void watch_until(struct trial *trial, double end_s) {
    for (double left_s; trial->seen < trial->count && (left_s = end_s - steady_s()) > 0;) {
        struct pollfd readable = {.fd = trial->viewer.socket, .events = POLLIN};
        struct timespec timeout = {(time_t)left_s, (long)(fmod(left_s, 1) * 1e9)};
        if (ppoll(&readable, 1, &timeout, NULL) > 0)
            websocket_receive(&trial->viewer, hear_frame, trial);
    }
}

/* Replies are left for later, so that a stalled Redis cannot hold back the next probes. */
static void send_probe(struct trial *trial) {
    int index = trial->sent++;
    uint32_t column = trial->first_column + index % PROBES_PER_ROW;
    uint32_t row = trial->first_row + index / PROBES_PER_ROW;
    char report[128];
    (void)snprintf(report, sizeof report, "{\"id\":\"probe-%d\",\"lon\":%.7f,\"lat\":%.7f}", index,
                   (column + 0.5) * trial->cell_degrees - 180,
                   (row + 0.5) * trial->cell_degrees - 90);
    redisAppendCommand(trial->redis, "XADD reports * data %s", report);
    trial->probes[index].sent_s = steady_s();
    send_to_redis(trial->redis);
}

static void run_trial(struct trial *trial) {
    while (trial->cell_degrees == 0)
        websocket_receive(&trial->viewer, hear_frame, trial);
    unsigned short seed[3] = {1, 2, 3};
    for (double due_s = steady_s(); trial->sent < trial->count; send_probe(trial)) {
        /* Exponential gaps cannot fall into step with the frames. */
        due_s -= log(1 - erand48(seed)) * MEAN_GAP_MS / 1e3;
        watch_until(trial, due_s);
    }
    watch_until(trial, steady_s() + PATIENCE_S);
    for (int i = 0; i < trial->sent; i++)
        freeReplyObject(receive_from_redis(trial->redis));
}

static void print_result(const struct trial *trial) {
    printf("{\"frames\":%zu,\"frame_bytes\":%zu,\"latencies_ms\":[", trial->frames,
           trial->frame_bytes);
    int printed = 0;
    for (const struct probe *probe = trial->probes; probe < trial->probes + trial->count; probe++)
        if (probe->seen_s > 0)
            printf("%s%.3f", printed++ ? "," : "", (probe->seen_s - probe->sent_s) * 1e3);
    puts("]}");
}

int main(int argument_count, char **arguments) {
    if (argument_count != 7)
        errx(2, "usage: probes PORT REDIS_PORT COUNT VIEW_JSON WEST SOUTH");
    static struct trial trial;
    trial.viewer = websocket_open(integer_argument(arguments[1], 1, UINT16_MAX));
    trial.redis = connect_to_redis(integer_argument(arguments[2], 1, UINT16_MAX));
    trial.count = integer_argument(arguments[3], 1, MOST_PROBES);
    trial.west_degrees = integer_argument(arguments[5], -180, 180);
    trial.south_degrees = integer_argument(arguments[6], -90, 90);
    websocket_send_text(&trial.viewer, arguments[4]);
    run_trial(&trial);
    print_result(&trial);
    redisFree(trial.redis);
    websocket_close(&trial.viewer);
    return 0;
}
