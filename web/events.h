/* Reads the event log for a client: GET /api/events, and what the WebSocket sends. */
#pragma once

#include "web/http.h"

/* Sets the response's stream, or fails it. */
void events_handle(const struct request *request, struct response *response);

/* The same with no end but the limit. Its stream may also wait after it has written. */
void events_follow(const struct request *request, struct response *response);
