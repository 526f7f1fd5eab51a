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
    struct event_wish *wish;
    GList link;
    ev_timer timer;
    ev_io input;
};

struct event_waits *event_waits_new(struct server *server);
void event_waits_free(struct event_waits *waits);

/* Asks for a writable callback once there is an event after the wished one, or time is up. A wish
 * with an end is cut short if the client sends more or hangs up. */
void event_waiter_start(struct event_waiter *waiter, struct lws *connection,
                        struct event_wish *wish);
void event_waiter_cancel(struct event_waiter *waiter); /* It need not be waiting. */

/* Call about twice a second. */
void event_waits_tick(struct event_waits *waits);
