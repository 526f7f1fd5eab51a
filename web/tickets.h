/* A browser cannot give a WebSocket a header, and proxies log addresses. So a page puts a ticket
 * there in place of its token. A ticket opens only WebSockets, for half a minute, on any server
 * that has the same tokens. */
#pragma once

#include "web/access.h"
#include "web/http.h"

/* GET /api/ticket. */
void ticket_handle(const struct request *request, struct response *response);

/* `ticket` may be NULL. */
bool ticket_is_valid(const struct access *access, const char *ticket);
