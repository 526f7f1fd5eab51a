/* Feeds over plain TCP and UDP. */
#include "core/time.h"
#include "io/feed.h"
#include "io/listener.h"
#include "io/self_connection.h"

#include <errno.h>
#include <linux/sock_diag.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

enum {
    CONNECT_PATIENCE_MS = 5000,
    CONNECT_STEP_MS = 5,
    ARRIVALS_PER_STEP = 256,
    DATAGRAM_BYTES = 64 << 10,
    UDP_BUFFER_BYTES = 16 << 20, /* The kernel grants as much of it as it allows. */
    OVERFLOW_LOG_MS = 10000,
    SENDER_BYTES = INET6_ADDRSTRLEN + 32,
};

struct sockets {
    int descriptor; /* Listening or connecting, or -1. */
    struct addrinfo *addresses, *next_address;
    int64_t gives_up_ms;
    bool is_streaming, has_logged_limit;
    uint32_t dropped_datagrams; /* That the log has told of. */
    int64_t overflow_log_due_ms;
    char datagram[DATAGRAM_BYTES];
};

static void close_sockets(void *state) {
    struct sockets *sockets = state;
    if (sockets->descriptor >= 0)
        close(sockets->descriptor);
    g_clear_pointer(&sockets->addresses, freeaddrinfo);
    g_free(sockets);
}

static bool open_client(struct feed *feed, struct error *error) {
    struct sockets *sockets = feed->state = g_new0(struct sockets, 1);
    (void)error;
    sockets->descriptor = -1;
    return true;
}

/* A peer that has lost power says nothing, just as one with nothing to say. This tells them apart
 * in half a minute. */
static void keep_alive(int descriptor) {
    setsockopt(descriptor, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(descriptor, IPPROTO_TCP, TCP_KEEPIDLE, &(int){15}, sizeof(int));
    setsockopt(descriptor, IPPROTO_TCP, TCP_KEEPINTVL, &(int){5}, sizeof(int));
    setsockopt(descriptor, IPPROTO_TCP, TCP_KEEPCNT, &(int){3}, sizeof(int));
}

static void abandon_attempt(struct feed *feed, int error_number) {
    struct sockets *sockets = feed->state;
    if (sockets->descriptor >= 0)
        close(sockets->descriptor);
    sockets->descriptor = -1;
    feed->due_ms = 0;
    if (!sockets->next_address)
        feed_note_failure(feed, g_strerror(error_number));
}

static void start_attempt(struct feed *feed) {
    struct sockets *sockets = feed->state;
    if (!sockets->next_address) {
        g_autofree char *service = g_strdup_printf("%d", feed->address.port);
        g_clear_pointer(&sockets->addresses, freeaddrinfo);
        int failure =
            getaddrinfo(feed->address.host, service, &(struct addrinfo){.ai_socktype = SOCK_STREAM},
                        &sockets->addresses);
        if (failure) {
            feed_note_failure(feed, gai_strerror(failure));
            return;
        }
        sockets->next_address = sockets->addresses;
    }
    const struct addrinfo *address = sockets->next_address;
    sockets->next_address = address->ai_next;
    sockets->gives_up_ms = clock_steady_ms() + CONNECT_PATIENCE_MS;
    sockets->descriptor = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (sockets->descriptor < 0 ||
        (connect(sockets->descriptor, address->ai_addr, address->ai_addrlen) != 0 &&
         errno != EINPROGRESS))
        abandon_attempt(feed, errno);
}

static bool follow_attempt(struct feed *feed) {
    struct sockets *sockets = feed->state;
    int failure = ETIMEDOUT;
    if (poll(&(struct pollfd){sockets->descriptor, POLLOUT}, 1, 0) > 0) {
        getsockopt(sockets->descriptor, SOL_SOCKET, SO_ERROR, &failure,
                   &(socklen_t){sizeof failure});
    } else if (clock_steady_ms() < sockets->gives_up_ms) {
        feed->due_ms = clock_steady_ms() + CONNECT_STEP_MS;
        return false;
    }
    if (!failure && self_connection_detect(sockets->descriptor))
        failure = ECONNREFUSED;
    /* A connection that was reset may have delivered something first. */
    if (failure && failure != ECONNRESET) {
        abandon_attempt(feed, failure);
        return false;
    }
    keep_alive(sockets->descriptor);
    feed_note_connected(feed);
    feed_open_stream(feed, sockets->descriptor, "");
    feed->due_ms = INT64_MAX;
    sockets->descriptor = -1;
    sockets->next_address = NULL;
    return sockets->is_streaming = true;
}

static bool step_client(struct feed *feed) {
    struct sockets *sockets = feed->state;
    if (sockets->is_streaming && feed->stream_count == 0) {
        sockets->is_streaming = false;
        feed_note_failure(feed, "the connection has ended");
    }
    if (sockets->descriptor < 0 && clock_steady_ms() >= feed->due_ms)
        start_attempt(feed);
    return sockets->descriptor >= 0 && follow_attempt(feed);
}

static bool open_port(struct feed *feed, struct error *error) {
    bool is_udp = feed->address.kind == FEED_UDP;
    struct listener listener;
    if (!listener_open(&listener, feed->address.host, feed->address.port,
                       is_udp ? SOCK_DGRAM : SOCK_STREAM, "", error))
        return false;
    struct sockets *sockets = feed->state = g_new0(struct sockets, 1);
    g_autofree char *label =
        g_strdup_printf("%s://%s:%d", is_udp ? "udp" : "tcp",
                        listener.is_loopback ? listener.host : feed->address.host, listener.port);
    sockets->descriptor = listener.descriptor;
    if (is_udp)
        setsockopt(listener.descriptor, SOL_SOCKET, SO_RCVBUF, &(int){UDP_BUFFER_BYTES},
                   sizeof(int));
    feed->address.port = listener.port;
    feed->address.label = g_intern_string(label);
    feed->due_ms = INT64_MAX;
    feed_watch(feed, listener.descriptor);
    feed_note_connected(feed);
    log_line("%s: listening%s", label,
             listener.is_loopback ? "" : "; anyone who can reach this port can send reports");
    return true;
}

static void name_sender(const struct sockaddr_storage *address, socklen_t length,
                        char name[SENDER_BYTES]) {
    char host[INET6_ADDRSTRLEN + 16] = "", port[8] = "";
    getnameinfo((const struct sockaddr *)address, length, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    g_snprintf(name, SENDER_BYTES, "%s port %s", host, port);
}

static bool step_listener(struct feed *feed) {
    struct sockets *sockets = feed->state;
    for (int count = 0; count < ARRIVALS_PER_STEP; count++) {
        struct sockaddr_storage address;
        socklen_t length = sizeof address;
        char sender[SENDER_BYTES];
        int descriptor = accept4(sockets->descriptor, (struct sockaddr *)&address, &length,
                                 SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (descriptor < 0)
            return count > 0;
        if (feed->stream_count < FEED_MOST_STREAMS) {
            keep_alive(descriptor);
            name_sender(&address, length, sender);
            feed_open_stream(feed, descriptor, sender);
            continue;
        }
        if (!sockets->has_logged_limit)
            log_line("%s: turning senders away, since %d are connected", feed->address.label,
                     FEED_MOST_STREAMS);
        sockets->has_logged_limit = true;
        close(descriptor);
    }
    return true;
}

/* The kernel drops datagrams that find the buffer full, and tells only whoever asks. */
static void tell_of_overflow(struct feed *feed) {
    struct sockets *sockets = feed->state;
    uint32_t facts[SK_MEMINFO_VARS];
    feed->due_ms = INT64_MAX;
    if (getsockopt(sockets->descriptor, SOL_SOCKET, SO_MEMINFO, facts,
                   &(socklen_t){sizeof facts}) != 0 ||
        facts[SK_MEMINFO_DROPS] == sockets->dropped_datagrams)
        return;
    if (clock_steady_ms() < sockets->overflow_log_due_ms) {
        feed->due_ms = sockets->overflow_log_due_ms;
        return;
    }
    log_line("%s: %u datagrams came faster than they could be read, and are lost; use TCP, or "
             "raise net.core.rmem_max",
             feed->address.label, facts[SK_MEMINFO_DROPS] - sockets->dropped_datagrams);
    sockets->dropped_datagrams = facts[SK_MEMINFO_DROPS];
    sockets->overflow_log_due_ms = clock_steady_ms() + OVERFLOW_LOG_MS;
}

static bool step_udp(struct feed *feed) {
    struct sockets *sockets = feed->state;
    struct sockaddr_storage last = {0};
    char sender[SENDER_BYTES] = "";
    tell_of_overflow(feed);
    for (int count = 0; count < ARRIVALS_PER_STEP; count++) {
        struct sockaddr_storage address = {0};
        socklen_t length = sizeof address;
        ssize_t got = recvfrom(sockets->descriptor, sockets->datagram, sizeof sockets->datagram, 0,
                               (struct sockaddr *)&address, &length);
        if (got < 0)
            return count > 0;
        if (!text_equal((struct text){(const char *)&address, length},
                        (struct text){(const char *)&last, length}))
            name_sender(&address, length, sender);
        last = address;
        feed->receiver.take_message(feed->receiver.context,
                                    (struct text){sockets->datagram, (size_t)got}, sender, "");
    }
    return true;
}

const struct feed_driver tcp_client_driver = {open_client, step_client, close_sockets};
const struct feed_driver tcp_listener_driver = {open_port, step_listener, close_sockets};
const struct feed_driver udp_driver = {open_port, step_udp, close_sockets};
