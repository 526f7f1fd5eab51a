/* A live feed: it connects or listens, tries again when it must, and delivers what arrives as
 * streams of bytes or as whole messages. It never waits for the network, other than to look up a
 * name. */
#pragma once

#include "core/text.h"
#include "io/feed_address.h"

enum {
    FEED_MOST_STREAMS = 1024,
    FEED_STEADY_AFTER_MS = 1000, /* A server that hangs up at once has not really come back. */
};

struct feed_receiver {
    void *context;
    /* The descriptor is now the receiver's, which calls feed_end_stream() when it has closed it.
     * `sender` is empty unless the feed has several. */
    void (*open_stream)(void *context, int descriptor, const char *sender);
    /* `id` is empty unless the sender's name stands for a target. */
    void (*take_message)(void *context, struct text bytes, const char *sender, const char *id);
};

struct feed {
    /* Set by its owner: */
    struct feed_address address; /* Port 0 is replaced by the one that was picked. */
    int64_t poll_ms;             /* Between one fetch and the next. */
    struct feed_receiver receiver;

    /* Read by its owner: */
    int events;     /* An epoll descriptor. The feed's own events have a NULL pointer. */
    int64_t due_ms; /* By the steady clock: step then at the latest. INT64_MAX for no such time. */
    struct error trouble; /* Has a kind while the feed is down. */
    bool has_connected;
    bool is_flowing;      /* The latest answer to a poll was handed over before its end. */
    int64_t connected_ms; /* When it last came up. */
    size_t stream_count, streams_ended;

    int64_t retry_delay_ms;
    void *state;
};

bool feed_open(struct feed *feed, struct error *error);
void feed_close(struct feed *feed);

/* Does a bounded piece of what is due. Returns whether it delivered anything. */
bool feed_step(struct feed *feed);
void feed_end_stream(struct feed *feed);

/* For the kinds of feed: */

struct feed_driver {
    bool (*open)(struct feed *feed, struct error *error);
    bool (*step)(struct feed *feed);
    void (*close)(void *state);
};

extern const struct feed_driver tcp_client_driver, tcp_listener_driver, udp_driver, http_driver,
    mqtt_driver;

void feed_watch(struct feed *feed, int descriptor);
void feed_open_stream(struct feed *feed, int descriptor, const char *sender);
void feed_note_connected(struct feed *feed);
/* Sets `trouble`, and makes `due_ms` later with each failure in a row. */
void feed_note_failure(struct feed *feed, const char *cause);
