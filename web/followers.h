/* The WebSocket at /events. A follower is read for only when it has taken what there was, so one
 * that stops reading holds one slice of the log and slows nobody. */
#pragma once

#include "web/server.h"

/* Whether a WebSocket is a follower's, or is being established as one. */
bool followers_include(struct lws *connection, enum lws_callback_reasons reason);

int followers_callback(struct lws *connection, enum lws_callback_reasons reason);
