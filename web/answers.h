/* GET /api/history/NAME */
#pragma once

#include "web/http.h"

/* Counts one more among the server's `answers`, which the caller takes off again; or, if too many
 * are under way, fails the response. */
bool answers_admit(struct server *server, struct response *response);

/* The same, failing with an ERROR_UNAVAILABLE. */
bool answers_enter(struct server *server, struct error *error);

/* For a stream's write_more(): takes steps until there is enough to send, or others' turn has come.
 */
enum step answers_write_slice(enum step (*take_step)(void *state, GString *body,
                                                     struct error *error),
                              void *state, GString *body, struct error *error);

void answers_handle(const struct request *request, struct response *response);
