#include "web/event_waits.h"

#include "core/time.h"
#include "store/event_files.h"

#include <unistd.h>

struct event_waits {
    struct server *server;
    GQueue waiters;
    bool is_watching;    /* Only from the first waiter on. */
    bool had_read_ahead; /* At the last tick. */
    ev_io watch;
};

struct event_waits *event_waits_new(struct server *server) {
    struct event_waits *waits = g_new(struct event_waits, 1);
    *waits = (struct event_waits){server};
    return waits;
}

void event_waits_free(struct event_waits *waits) {
    if (waits->is_watching)
        close(waits->watch.fd);
    g_free(waits);
}

void event_waiter_cancel(struct event_waiter *waiter) {
    if (!waiter->connection)
        return;
    struct server *server = server_of(g_steal_pointer(&waiter->connection));
    g_queue_unlink(&server->event_waits->waiters, &waiter->link);
    ev_timer_stop(server->loop, &waiter->timer);
    ev_io_stop(server->loop, &waiter->input);
}

static void wake(struct event_waiter *waiter) {
    lws_callback_on_writable(waiter->connection);
    event_waiter_cancel(waiter);
}

/* If the head cannot be read everyone wakes, and finds out why. */
static uint64_t last_event(const struct event_waits *waits) {
    struct event_place head;
    struct error unused;
    return event_log_head(waits->server->run->data_folder, &head, &unused) ? head.number
                                                                           : UINT64_MAX;
}

/* libwebsockets takes no input during a request, and any that waits keeps the loop spinning. */
static void cut_short(struct event_waiter *waiter) {
    waiter->wish->until_ms = clock_steady_ms();
    wake(waiter);
}

static void look(struct event_waits *waits, bool cuts_short) {
    uint64_t last = waits->waiters.head ? last_event(waits) : 0;
    for (GList *link = waits->waiters.head, *next; link; link = next) {
        struct event_waiter *waiter = link->data;
        next = link->next;
        if (last > waiter->wish->after)
            wake(waiter);
        else if (cuts_short && waiter->wish->until_ms)
            cut_short(waiter);
    }
}

/* It finds new events where the log cannot be watched. And since nothing tells whose pipelined
 * request is stuck, all long polls end early for one. */
void event_waits_tick(struct event_waits *waits) {
    bool has_read_ahead = waits->waiters.head && server_has_read_ahead(waits->server);
    look(waits, has_read_ahead && waits->had_read_ahead);
    waits->had_read_ahead = has_read_ahead;
}

static void hear_log(struct ev_loop *loop, ev_io *watch, int events) {
    (void)loop, (void)events;
    event_log_silence(watch->fd);
    look(watch->data, false);
}

static void time_out(struct ev_loop *loop, ev_timer *timer, int events) {
    (void)loop, (void)events;
    wake(OWNER_OF(timer, struct event_waiter, timer));
}

static void hear_client(struct ev_loop *loop, ev_io *input, int events) {
    (void)loop, (void)events;
    cut_short(input->data);
}

void event_waiter_start(struct event_waiter *waiter, struct lws *connection,
                        struct event_wish *wish) {
    struct server *server = server_of(connection);
    struct event_waits *waits = server->event_waits;
    int watch = waits->is_watching ? -1 : event_log_watch(server->run->data_folder);
    if (watch >= 0)
        server_watch(server, &waits->watch, watch, hear_log, waits);
    waits->is_watching |= watch >= 0;
    event_waiter_cancel(waiter);
    *waiter = (struct event_waiter){connection, wish, {waiter}};
    g_queue_push_tail_link(&waits->waiters, &waiter->link);
    ev_timer_init(&waiter->timer, time_out,
                  (double)(wish->until_ms - clock_steady_ms() + 1) / SECOND_MS, 0);
    if (wish->until_ms) {
        ev_timer_start(server->loop, &waiter->timer);
        server_watch(server, &waiter->input, lws_get_socket_fd(connection), hear_client, waiter);
    }
    /* It may have come since the reader looked. */
    if (last_event(waits) > wish->after)
        wake(waiter);
}
