#include "io/feed.h"

#include "core/time.h"

#include <sys/epoll.h>
#include <unistd.h>

enum {
    FIRST_RETRY_MS = 100,
    LONGEST_RETRY_MS = 5000,
};

static const struct feed_driver *const drivers[] = {
    [FEED_TCP_CLIENT] = &tcp_client_driver,
    [FEED_TCP_LISTENER] = &tcp_listener_driver,
    [FEED_UDP] = &udp_driver,
    [FEED_HTTP] = &http_driver,
    [FEED_MQTT] = &mqtt_driver,
};

bool feed_open(struct feed *feed, struct error *error) {
    feed->events = epoll_create1(EPOLL_CLOEXEC);
    return feed->events >= 0 ? drivers[feed->address.kind]->open(feed, error)
                             : error_from_errno(error, "%s", feed->address.label);
}

void feed_close(struct feed *feed) {
    if (feed->state)
        drivers[feed->address.kind]->close(feed->state);
    close(feed->events);
}

bool feed_step(struct feed *feed) {
    return drivers[feed->address.kind]->step(feed);
}

void feed_end_stream(struct feed *feed) {
    feed->stream_count--;
    feed->streams_ended++;
}

void feed_watch(struct feed *feed, int descriptor) {
    epoll_ctl(feed->events, EPOLL_CTL_ADD, descriptor, &(struct epoll_event){EPOLLIN});
}

void feed_open_stream(struct feed *feed, int descriptor, const char *sender) {
    feed->stream_count++;
    feed->receiver.open_stream(feed->receiver.context, descriptor, sender);
}

void feed_note_connected(struct feed *feed) {
    if (feed->trouble.kind || !feed->has_connected)
        feed->connected_ms = clock_steady_ms();
    feed->trouble.kind = ERROR_NONE;
    feed->has_connected = true;
}

void feed_note_failure(struct feed *feed, const char *cause) {
    int64_t now_ms = clock_steady_ms();
    bool was_healthy = feed->has_connected && !feed->trouble.kind &&
                       now_ms >= feed->connected_ms + FEED_STEADY_AFTER_MS;
    feed->retry_delay_ms = was_healthy
                               ? FIRST_RETRY_MS
                               : CLAMP(2 * feed->retry_delay_ms, FIRST_RETRY_MS, LONGEST_RETRY_MS);
    feed->due_ms = now_ms + feed->retry_delay_ms;
    error_set(&feed->trouble, ERROR_IO, "%s: %s", feed->address.label, cause);
}
