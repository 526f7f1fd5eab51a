#include "topology/transport.h"

#include "topology/keys.h"

#include <errno.h>
#include <unistd.h>

enum {
    HEARTBEAT_MS = 1000,
    HEARTBEAT_TIMEOUT_MS = 5000,
    SLOWEST_MESSAGE_MS = 300000,
    MESSAGE_LIMIT_BYTES = 512 << 20,
};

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

static bool attach(int (*how)(void *, const char *), void *socket, const char *endpoint,
                   struct error *error) {
    return TEMP_FAILURE_RETRY(how(socket, endpoint)) == 0 ||
           error_from_errno(error, "cannot use %s", endpoint);
}

static bool attach_locally(int (*how)(void *, const char *), void *socket, const char *folder,
                           unsigned task, enum channel channel, struct error *error) {
    g_autofree char *endpoint = g_strdup_printf("%s%s/%u%c", folder ? "ipc://" : "inproc://",
                                                folder ? folder : "", task, "dc"[channel]);
    return attach(how, socket, endpoint, error);
}

/* Options count for the binds and connections that follow them, so local ones stay in the clear. */
static bool attach_over_tcp(const struct run *run, void *socket, const struct host *host,
                            int port_offset, struct error *error) {
    bool listens = host == &run->topology->hosts[run->host],
         is_ipv6 = strchr(host->address, ':') != NULL;
    set_option(socket, ZMQ_IPV6, is_ipv6);
    set_option(socket, ZMQ_HEARTBEAT_IVL, HEARTBEAT_MS);
    /* ZeroMQ takes only a whole message for a sign of life, and on a slow link a batch is long in
     * coming. So between tasks it is the kernel that notices when heartbeats go unacknowledged. */
    set_option(socket, ZMQ_HEARTBEAT_TIMEOUT,
               port_offset ? SLOWEST_MESSAGE_MS : HEARTBEAT_TIMEOUT_MS);
    set_option(socket, ZMQ_TCP_MAXRT, HEARTBEAT_TIMEOUT_MS);
    set_option(socket, ZMQ_CONNECT_TIMEOUT, HEARTBEAT_MS);
    set_option(socket, ZMQ_HANDSHAKE_IVL, HEARTBEAT_TIMEOUT_MS);
    zmq_setsockopt(socket, ZMQ_MAXMSGSIZE, &(int64_t){MESSAGE_LIMIT_BYTES}, sizeof(int64_t));
    keys_apply(socket, ZMQ_CURVE_SECRETKEY, run->secret_key);
    if (listens) {
        set_option(socket, ZMQ_CURVE_SERVER, true);
        zmq_setsockopt(socket, ZMQ_ZAP_DOMAIN, "updraft", strlen("updraft"));
    } else {
        keys_apply(socket, ZMQ_CURVE_PUBLICKEY, run->topology->hosts[run->host].public_key);
        keys_apply(socket, ZMQ_CURVE_SERVERKEY, host->public_key);
    }
    /* ZeroMQ cannot listen on a name. */
    const char *address = listens && !g_hostname_is_ip_address(host->address) ? "*" : host->address;
    g_autofree char *endpoint = g_strdup_printf(is_ipv6 ? "tcp://[%s]:%d" : "tcp://%s:%d", address,
                                                host->port + port_offset);
    return attach(listens ? zmq_bind : zmq_connect, socket, endpoint, error);
}

static int port_offset_of(unsigned task, enum channel channel) {
    return 1 + 2 * (int)task + (int)channel;
}

/* Whether a task on another host, or the web server there, uses this channel. */
static bool has_remote_peer(const struct run *run, unsigned task, enum channel channel) {
    if (channel == CHANNEL_CONTROL)
        return run->host != 0;
    EACH_STREAM (stream, run->topology)
        if (stream->to == topology_node_of_task(run->topology, task) &&
            stream->from->host != run->host)
            return true;
    return false;
}

void *transport_listen(const struct run *run, unsigned task, enum channel channel,
                       struct error *error) {
    void *socket = new_socket(run, ZMQ_ROUTER, error);
    if (socket && !(attach_locally(zmq_bind, socket, NULL, task, channel, error) &&
                    (!run->socket_folder ||
                     attach_locally(zmq_bind, socket, run->socket_folder, task, channel, error)) &&
                    (!has_remote_peer(run, task, channel) ||
                     attach_over_tcp(run, socket, &run->topology->hosts[run->host],
                                     port_offset_of(task, channel), error))))
        g_clear_pointer(&socket, zmq_close);
    return socket;
}

/* ZeroMQ mends a broken connection without a word, and what was on its way is gone. */
static void *watch_for_break(const struct run *run, void *socket, struct error *error) {
    g_autofree char *endpoint = g_strdup_printf("inproc://breaks-%p", socket);
    void *watcher = new_socket(run, ZMQ_PAIR, error);
    int events = ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_DISCONNECTED;
    if (watcher && (zmq_socket_monitor(socket, endpoint, events) != 0
                        ? !error_from_errno(error, "cannot watch a socket")
                        : !attach(zmq_connect, watcher, endpoint, error)))
        g_clear_pointer(&watcher, zmq_close);
    return watcher;
}

bool transport_has_broken(void *breaks, bool *has_connected) {
    /* Each event is followed by a frame with its address. */
    for (uint16_t event; zmq_recv(breaks, &event, sizeof event, ZMQ_DONTWAIT) >= 0;) {
        TEMP_FAILURE_RETRY(zmq_recv(breaks, NULL, 0, 0));
        /* A proxy accepts and hangs up while its far end is not there yet, which loses nothing. */
        if (event == ZMQ_EVENT_DISCONNECTED && *has_connected)
            return true;
        *has_connected |= event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED;
    }
    return false;
}

void *transport_connect(const struct run *run, unsigned task, enum channel channel, void **breaks,
                        struct error *error) {
    void *socket = new_socket(run, ZMQ_DEALER, error);
    if (!socket)
        return NULL;
    unsigned host = host_of_slot(run, task);
    const char *folder =
        process_of_slot(run->topology, task) == run->process ? NULL : run->socket_folder;
    if (host == run->host ? attach_locally(zmq_connect, socket, folder, task, channel, error)
                          : (!breaks || (*breaks = watch_for_break(run, socket, error))) &&
                                attach_over_tcp(run, socket, &run->topology->hosts[host],
                                                port_offset_of(task, channel), error))
        return socket;
    zmq_close(socket);
    return NULL;
}

static void *open_link(const struct run *run, int type, const struct host *host,
                       struct error *error) {
    void *socket = new_socket(run, type, error);
    if (!socket)
        return NULL;
    set_option(socket, ZMQ_IMMEDIATE, true);
    set_option(socket, ZMQ_RECONNECT_IVL, 100);
    if (!attach_over_tcp(run, socket, host, 0, error))
        g_clear_pointer(&socket, zmq_close);
    return socket;
}

void *transport_open_link(const struct run *run, struct error *error) {
    return open_link(run, run->host == 0 ? ZMQ_ROUTER : ZMQ_DEALER, run->topology->hosts, error);
}

void *transport_reach_node(const struct run *run, const struct host *node, struct error *error) {
    return open_link(run, ZMQ_DEALER, node, error);
}

bool transport_listen_within(void *router, unsigned task, struct error *error) {
    return attach_locally(zmq_bind, router, NULL, task, CHANNEL_CONTROL, error);
}

void *transport_connect_at(const struct run *run, const char *socket_folder, unsigned task,
                           struct error *error) {
    void *socket = new_socket(run, ZMQ_DEALER, error);
    if (socket && !attach_locally(zmq_connect, socket, socket_folder, task, CHANNEL_CONTROL, error))
        g_clear_pointer(&socket, zmq_close);
    return socket;
}

bool transport_send(void *socket, zmq_msg_t *frame, int flags) {
    return TEMP_FAILURE_RETRY(zmq_msg_send(frame, socket, flags | ZMQ_DONTWAIT)) >= 0;
}

bool transport_send_bytes(void *socket, struct text bytes, int flags) {
    return TEMP_FAILURE_RETRY(zmq_send(socket, bytes.bytes, bytes.length, flags | ZMQ_DONTWAIT)) >=
           0;
}

bool transport_receive(void *socket, zmq_msg_t *frame, int flags) {
    return TEMP_FAILURE_RETRY(zmq_msg_recv(frame, socket, flags)) >= 0;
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
