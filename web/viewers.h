/* The WebSocket at /live. Nothing is ever queued for a viewer: it is only marked as owed the newest
 * status or frame, so one that stops reading costs no memory and slows nobody. */
#pragma once

#include "web/server.h"

struct viewers *viewers_new(struct server *server, struct error *error);
/* After the server's context has been destroyed. NULL is allowed. */
void viewers_free(struct viewers *viewers);

size_t viewers_count(const struct viewers *viewers);

/* Call when the orders may have changed: after a restart, every viewer gets a new snapshot. */
void viewers_follow_orders(struct viewers *viewers);

/* Sends the status to everyone if it has changed. */
void viewers_update_status(struct viewers *viewers);

int viewers_callback(struct lws *connection, enum lws_callback_reasons reason, struct text in);
