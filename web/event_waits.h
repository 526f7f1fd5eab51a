/* Lets connections sleep until the event log has more. All of it is for the server's thread. */
#pragma once

#include "web/server.h"

struct event_wish {
    uint64_t after;
    int64_t until_ms; /* On the steady clock. Zero for no end. */
};

/* Zeroed at first. */
struct event_waiter {
    struct lws *connection; /* NULL unless it is waiting. */
    uint64_t after;
    GList link;
    ev_timer timer;
};

struct event_waits *event_waits_new(struct server *server);
void event_waits_free(struct event_waits *waits);

/* Asks for a writable callback once there is an event after the wished one, or time is up. */
void event_waiter_start(struct event_waiter *waiter, struct lws *connection,
                        struct event_wish wish);
void event_waiter_cancel(struct event_waiter *waiter); /* It need not be waiting. */

/* Call now and then, for a system that cannot watch the log. */
void event_waits_look(struct event_waits *waits);
