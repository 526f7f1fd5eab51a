/* A crowd of viewers, which take the given views in turn and read every byte that they are sent.
 * Each line on standard input is answered with what they have received since the line before, and
 * the end of that input ends the program. */
#include "bench/clients/frame.h"
#include "bench/clients/helper.h"

#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    MOST_VIEWERS = 20000,
    SPARE_DESCRIPTORS = 16,
    EVENTS_AT_ONCE = 256,
};

struct received {
    size_t frames, snapshots, frame_bytes;
};

struct viewer {
    struct websocket websocket;
    struct frame_header newest;
    struct received received;
};

struct crowd {
    struct viewer *viewers;
    int count, view_count;
    int events;
    double since_s;
};

static void allow_descriptors(rlim_t count) {
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = count;
    if (setrlimit(RLIMIT_NOFILE, &limit) != 0)
        err(1, "cannot open %lu descriptors (see ulimit -Hn)", (unsigned long)count);
}

static void watch(const struct crowd *crowd, int descriptor, struct viewer *viewer) {
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = viewer};
    if (epoll_ctl(crowd->events, EPOLL_CTL_ADD, descriptor, &event) != 0)
        err(1, "cannot watch descriptor %d", descriptor);
}

static void hear_frame(void *context, struct message frame) {
    struct viewer *viewer = context;
    viewer->newest = frame_read_header(frame);
    viewer->received.frames++;
    viewer->received.snapshots += viewer->newest.kind == FRAME_SNAPSHOT;
    viewer->received.frame_bytes += frame.length;
}

/* By what the server sends, since it treats views that need the same tiles as one. */
static int count_viewports(const struct crowd *crowd) {
    int count = 0;
    for (int i = 0; i < MIN(crowd->count, crowd->view_count); i++) {
        const struct frame_header *own = &crowd->viewers[i].newest;
        bool is_new = true;
        for (int j = 0; j < i; j++)
            is_new &= own->first_column != crowd->viewers[j].newest.first_column ||
                      own->first_row != crowd->viewers[j].newest.first_row;
        count += is_new;
    }
    return count;
}

static void print_and_reset(struct crowd *crowd) {
    struct received total = {0};
    size_t fewest_frames = SIZE_MAX;
    for (int i = 0; i < crowd->count; i++) {
        struct received *received = &crowd->viewers[i].received;
        total.frames += received->frames;
        total.snapshots += received->snapshots;
        total.frame_bytes += received->frame_bytes;
        fewest_frames = MIN(fewest_frames, received->frames);
        *received = (struct received){0};
    }
    double now_s = steady_s();
    printf("{\"seconds\":%.6f,\"viewports\":%d,\"frames\":%zu,\"fewest_frames\":%zu,"
           "\"snapshots\":%zu,\"frame_bytes\":%zu}\n",
           now_s - crowd->since_s, count_viewports(crowd), total.frames, fewest_frames,
           total.snapshots, total.frame_bytes);
    (void)fflush(stdout);
    crowd->since_s = now_s;
}

/* Returns false once standard input has ended. */
static bool handle_events(struct crowd *crowd) {
    struct epoll_event events[EVENTS_AT_ONCE];
    int count = epoll_wait(crowd->events, events, EVENTS_AT_ONCE, -1);
    for (int i = 0; i < count; i++) {
        struct viewer *viewer = events[i].data.ptr;
        char typed;
        if (viewer)
            websocket_receive(&viewer->websocket, hear_frame, viewer);
        else if (read(STDIN_FILENO, &typed, 1) != 1)
            return false;
        else if (typed == '\n')
            print_and_reset(crowd);
    }
    return true;
}

int main(int argument_count, char **arguments) {
    if (argument_count < 4)
        errx(2, "usage: viewers PORT COUNT VIEW_JSON...");
    int port = integer_argument(arguments[1], 1, UINT16_MAX);
    char **views = arguments + 3;
    struct crowd crowd = {.count = integer_argument(arguments[2], 1, MOST_VIEWERS),
                          .view_count = argument_count - 3,
                          .events = epoll_create1(0),
                          .since_s = steady_s()};
    crowd.viewers = allocate_zeroed(crowd.count, sizeof *crowd.viewers);
    allow_descriptors(crowd.count + SPARE_DESCRIPTORS);
    for (int i = 0; i < crowd.count; i++) {
        struct viewer *viewer = &crowd.viewers[i];
        viewer->websocket = websocket_open(port);
        websocket_send_text(&viewer->websocket, views[i % crowd.view_count]);
        watch(&crowd, viewer->websocket.socket, viewer);
    }
    watch(&crowd, STDIN_FILENO, NULL);
    while (handle_events(&crowd))
        continue;
    for (int i = 0; i < crowd.count; i++)
        websocket_close(&crowd.viewers[i].websocket);
    free(crowd.viewers);
    return 0;
}
