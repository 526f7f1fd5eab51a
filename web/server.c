#include "web/server.h"

#include "bolts/archive.h"
#include "core/time.h"
#include "io/folder.h"
#include "layers/shelf.h"
#include "spouts/post.h"
#include "store/history.h"
#include "web/flights.h"
#include "web/followers.h"
#include "web/http.h"
#include "web/ogc/sha1_trees.h"
#include "web/query_tap.h"
#include "web/viewers.h"
#include "web/zone_desk.h"

#include <netinet/tcp.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    POOL_THREADS = 4,
    BULK_NICENESS = 10,
    REQUEST_WAIT_S = 10,

    /* The kernel would otherwise hold megabytes for each client that stops reading. */
    SEND_BUFFER_BYTES = 128 << 10,
    SPARE_DESCRIPTORS = 128,
    MOST_LINGERING = SPARE_DESCRIPTORS / 2,
    LINGER_MS = 2000,
    CLUSTER_REFRESH_MS = 10000, /* Its manifests must be fetched. */
};

struct process {
    struct server server;
    int listener;
    ev_io incoming, bell;
    ev_timer tick;
    lws_sorted_usec_list_t pulse;
    int64_t connections;
    bool has_logged_limit;
    /* Turned away, oldest first. Closing before the request has come would reset the connection,
     * and lose the answer. */
    struct lingering {
        int socket;
        int64_t since_ms;
    } lingering[MOST_LINGERING];
    size_t lingering_count;
    struct simulator_probe *probe;
    struct history *history; /* Held so that its segments stay open between questions. */
    struct job refreshing;
    int64_t refresh_due_ms;
};

void server_watch(struct server *server, ev_io *watcher, int descriptor,
                  void (*notify)(struct ev_loop *loop, ev_io *watcher, int events), void *data) {
    ev_io_init(watcher, notify, descriptor, EV_READ);
    watcher->data = data;
    ev_io_start(server->loop, watcher);
}

/* A thread cannot get its priority back, so the bulk pool shares none with the others. */
static void lower_priority(void) {
    static _Thread_local bool is_lowered;
    if (!is_lowered)
        setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + BULK_NICENESS);
    is_lowered = true;
}

static void work_in_pool(void *pointer, void *context) {
    struct job *job = pointer;
    struct server *server = context;
    if (job->is_bulk)
        lower_priority();
    job->work(job);
    g_async_queue_push(server->finished_jobs, job);
    ev_async_send(server->loop, &server->jobs_finished);
}

void server_start_job(struct server *server, struct job *job) {
    if (job->is_bulk && !server->bulk_pool)
        server->bulk_pool = g_thread_pool_new(work_in_pool, server, POOL_THREADS, TRUE, NULL);
    g_thread_pool_push(job->is_bulk ? server->bulk_pool : server->pools[job->is_long], job, NULL);
}

static void finish_jobs(struct ev_loop *loop, ev_async *signal, int events) {
    (void)loop, (void)events;
    struct server *server = OWNER_OF(signal, struct server, jobs_finished);
    for (struct job *job; (job = g_async_queue_try_pop(server->finished_jobs));)
        job->finish(job);
}

static void close_oldest_lingering(struct process *process) {
    char request[16384];
    recv(process->lingering[0].socket, request, sizeof request, 0);
    close(process->lingering[0].socket);
    memmove(process->lingering, process->lingering + 1,
            --process->lingering_count * sizeof *process->lingering);
}

static void turn_away(struct process *process, int socket) {
    static const char answer[] =
        "HTTP/1.1 503 Service Unavailable\r\ncontent-type: application/json\r\n"
        "content-length: 32\r\nretry-after: 5\r\nconnection: close\r\n\r\n"
        "{\"error\":\"too many connections\"}";
    if (!process->has_logged_limit)
        log_line("turning connections away, since %" G_GINT64_FORMAT
                 " are open; see --max-connections and ulimit -n",
                 process->connections);
    process->has_logged_limit = true;
    if (!process->server.options->tls_certificate)
        send(socket, answer, strlen(answer), MSG_NOSIGNAL);
    shutdown(socket, SHUT_WR);
    if (process->lingering_count == MOST_LINGERING)
        close_oldest_lingering(process);
    process->lingering[process->lingering_count++] = (struct lingering){socket, clock_steady_ms()};
}

static void accept_connections(struct ev_loop *loop, ev_io *incoming, int events) {
    (void)loop, (void)events;
    struct process *process = incoming->data;
    struct rlimit descriptors;
    getrlimit(RLIMIT_NOFILE, &descriptors);
    for (int socket; (socket = accept4(process->listener, NULL, NULL, SOCK_NONBLOCK)) >= 0;) {
        /* The lowest free number is handed out, so a high one means that few are left. */
        if ((rlim_t)socket + SPARE_DESCRIPTORS > descriptors.rlim_cur ||
            process->connections >= process->server.options->max_connections) {
            turn_away(process, socket);
            continue;
        }
        setsockopt(socket, SOL_SOCKET, SO_SNDBUF, &(int){SEND_BUFFER_BYTES}, sizeof(int));
        setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
        setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        struct lws *connection = lws_adopt_socket_vhost(process->server.vhost, socket);
        if (connection)
            query_tap_expect(connection);
    }
}

static void hear_bell(struct ev_loop *loop, ev_io *bell, int events) {
    (void)events;
    const struct server *server = bell->data;
    bell_silence(bell->fd);
    board_beat(server->run->board, web_slot(server->run->topology));
    viewers_follow_orders(server->viewers);
    if (board_is_stopping(server->run->board))
        ev_break(loop, EVBREAK_ALL);
}

/* The disk does not get a deleted segment back until it is let go. */
static void refresh_history(struct job *job) {
    struct process *process = OWNER_OF(job, struct process, refreshing);
    struct error error; /* Each question reports it. */
    if (!process->history)
        process->history = history_open(process->server.history_folder, false, &error);
    if (process->history)
        listing_release(history_list(process->history, &error));
}

static void finish_refreshing(struct job *job) {
    struct process *process = OWNER_OF(job, struct process, refreshing);
    process->refresh_due_ms =
        process->server.cluster_spout ? clock_steady_ms() + CLUSTER_REFRESH_MS : 0;
}

static void tick(struct ev_loop *loop, ev_timer *timer, int events) {
    (void)loop, (void)events;
    struct process *process = OWNER_OF(timer, struct process, tick);
    while (process->lingering_count > 0 &&
           clock_steady_ms() - process->lingering[0].since_ms > LINGER_MS)
        close_oldest_lingering(process);
    rates_sample(process->server.rates);
    shelf_tidy(process->server.shelf);
    sha1_trees_tidy(process->server.sha1_trees, g_get_monotonic_time());
    if (process->server.history_folder && clock_steady_ms() >= process->refresh_due_ms) {
        process->refresh_due_ms = INT64_MAX;
        process->refreshing = (struct job){refresh_history, finish_refreshing};
        server_start_job(&process->server, &process->refreshing);
    }
    simulator_probe_start(process->probe);
    event_waits_tick(process->server.event_waits);
    viewers_update_status(process->server.viewers);
}

/* Under libev, libwebsockets 4.1 never brings its timer forward, so its timeouts would fire up to
 * 30 s late if nothing were always due soon. */
static void keep_timeouts_prompt(lws_sorted_usec_list_t *pulse) {
    const struct process *process = OWNER_OF(pulse, struct process, pulse);
    lws_sul_schedule(process->server.context, 0, pulse, keep_timeouts_prompt, LWS_US_PER_SEC);
}

/* A WebSocket with no subprotocol gets the first protocol too, so one callback serves both. */
static int on_connection(struct lws *connection, enum lws_callback_reasons reason, void *user,
                         void *in, size_t length) {
    (void)user;
    switch (reason) {
    case LWS_CALLBACK_WSI_CREATE:
    case LWS_CALLBACK_WSI_DESTROY:
        OWNER_OF(server_of(connection), struct process, server)->connections +=
            reason == LWS_CALLBACK_WSI_CREATE ? 1 : -1;
        query_tap_forget(connection);
        return 0;
    case LWS_CALLBACK_ESTABLISHED:
    case LWS_CALLBACK_RECEIVE:
    case LWS_CALLBACK_SERVER_WRITEABLE:
    case LWS_CALLBACK_CLOSED:
        if (followers_include(connection, reason))
            return followers_callback(connection, reason, (struct text){in, length});
        return viewers_callback(connection, reason, (struct text){in, length});
    default:
        return http_callback(connection, reason, (struct text){in, length});
    }
}

static bool start(struct process *process, struct error *error) {
    static const struct lws_protocols protocols[] = {
        {"http", on_connection, .rx_buffer_size = 1024, .tx_packet_size = SEND_BUFFER_BYTES},

        {0},
    };
    /* Every idle viewer would otherwise be pinged in the same second. TCP keep-alive finds the
     * dead ones. */
    static const lws_retry_bo_t no_pings = {0};
    struct server *server = &process->server;
    const struct web_options *options = server->options;
    struct lws_context_creation_info info = {
        .port = CONTEXT_PORT_NO_LISTEN_SERVER,
        .protocols = protocols,
        /* Its own loop polls every connection at each wake-up, where libev's asks epoll. */
        .options = LWS_SERVER_OPTION_EXPLICIT_VHOSTS | LWS_SERVER_OPTION_VALIDATE_UTF8 |
                   LWS_SERVER_OPTION_LIBEV |
                   (options->tls_certificate ? LWS_SERVER_OPTION_DO_SSL_GLOBAL_INIT : 0),
        .foreign_loops = (void **)&server->loop,
        .max_http_header_data = 16384, /* Browsers send every cookie of every local server. */
        .timeout_secs = REQUEST_WAIT_S,
        .timeout_secs_ah_idle = REQUEST_WAIT_S,
        .keepalive_timeout = REQUEST_WAIT_S,
        .retry_and_idle_policy = &no_pings,
        .ssl_cert_filepath = options->tls_certificate,
        .ssl_private_key_filepath = options->tls_key ? options->tls_key : options->tls_certificate,
        .ssl_options_set = SSL_OP_NO_TLSv1 | SSL_OP_NO_TLSv1_1,
        .alpn = "http/1.1",
        .gid = -1,
        .uid = -1,
        .user = server,
    };
    lws_set_log_level(0, NULL);
    const struct run *run = server->run;
    if (!(server->context = lws_create_context(&info)))
        return error_set(error, ERROR_IO,
                         "cannot start the web server; is libwebsockets-evlib-ev installed?");
    if (!(server->vhost = lws_create_vhost(server->context, &info)))
        return error_set(error, ERROR_CONFIG,
                         "--tls-cert and --tls-key must be a PEM certificate and its own key, with "
                         "no passphrase");
    server_watch(server, &process->incoming, process->listener, accept_connections, process);
    server_watch(server, &process->bell, board_bell(run->board, web_slot(run->topology)), hear_bell,
                 server);
    keep_timeouts_prompt(&process->pulse);
    ev_async_init(&server->jobs_finished, finish_jobs);
    ev_async_start(server->loop, &server->jobs_finished);
    ev_timer_init(&process->tick, tick, 0, (double)RATE_SAMPLE_MS / SECOND_MS);
    ev_timer_start(server->loop, &process->tick);
    return (server->viewers = viewers_new(server, error)) != NULL;
}

bool server_run(void *pointer, const struct run *run, struct error *error) {
    const struct server_setup *setup = pointer;
    struct process process = {
        .server = {.run = run,
                   .options = setup->options,
                   .access = &setup->access,
                   .listener = &setup->listener,
                   .rates = rates_new(run),
                   .grid = topology_viewable_grid(run->topology),
                   .loop = ev_loop_new(EVBACKEND_EPOLL | EVFLAG_NOSIGMASK | EVFLAG_NOENV),
                   .followers = g_hash_table_new(NULL, NULL),
                   .finished_jobs = g_async_queue_new()},
        .listener = setup->listener.descriptor,
    };
    struct server *server = &process.server;
    EACH_NODE (node, run->topology) {
        if (!server->queue && node->traits.is_endless && node->host == run->host)
            server->queue = node->traits.queue;
        if (node->traits.queue && run->topology->partition_count > 0)
            server->cluster_spout = node;
        if (!server->history_folder)
            server->history_folder = node->traits.history_folder;
        if (node->traits.posted)
            server->post = node;
        if (node->traits.logs_events)
            server->events = node;
    }
    server->zones = zone_desk_new(run, server->cluster_spout ? server->queue : NULL);
    server->event_waits = event_waits_new(server);
    if (run->is_durable || archive_find_temporary(run->topology))
        server->history_folder = run->data_folder;
    /* So that it is an empty history until the archive has started. A failure shows there. */
    g_autofree char *stored_folder = g_build_filename(run->data_folder, HISTORY_FOLDER, NULL);
    if (archive_find_temporary(run->topology))
        folder_make(stored_folder, &(struct error){0});
    server->shelf = shelf_new(run, (struct shelf_sources){server->history_folder,
                                                          server->events,
                                                          {server->zones, zone_desk_list},
                                                          setup->file_layers,
                                                          (size_t)setup->options->sync_bytes});
    server->sha1_trees = sha1_trees_new(server->shelf);
    g_autofree char *posted_folder = g_build_filename(run->data_folder, POSTED_FOLDER, NULL);
    server->posted = server->post ? journal_writer_new(posted_folder, run->is_durable) : NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(server->pools); i++)
        server->pools[i] = g_thread_pool_new(work_in_pool, server, POOL_THREADS, FALSE, NULL);
    process.probe = simulator_probe_new(server);

    bool started = start(&process, error);
    if (started && !board_is_stopping(run->board))
        ev_run(server->loop, 0);

    while (process.lingering_count > 0)
        close_oldest_lingering(&process);
    for (size_t i = 0; i < G_N_ELEMENTS(server->pools); i++)
        g_thread_pool_free(server->pools[i], FALSE, TRUE);
    if (server->bulk_pool)
        g_thread_pool_free(server->bulk_pool, FALSE, TRUE);
    finish_jobs(server->loop, &server->jobs_finished, 0);
    lws_sul_cancel(&process.pulse);
    if (server->context)
        lws_context_destroy(server->context);
    viewers_free(server->viewers);
    g_hash_table_unref(server->followers);
    event_waits_free(server->event_waits);
    simulator_probe_free(process.probe);
    rates_free(server->rates);
    journal_writer_free(server->posted);
    sha1_trees_free(server->sha1_trees);
    shelf_free(server->shelf);
    zone_desk_free(server->zones);
    history_close(process.history);
    g_async_queue_unref(server->finished_jobs);
    ev_loop_destroy(server->loop);
    return started;
}
