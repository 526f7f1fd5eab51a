/* GET /api/history/NAME */
#pragma once

#include "web/http.h"

/* Counts one more among the server's `answers`, which the caller takes off again; or, if too many
 * are under way, fails the response. */
bool answers_admit(struct server *server, struct response *response);

void answers_handle(const struct request *request, struct response *response);
