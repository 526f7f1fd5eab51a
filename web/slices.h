/* An answer that takes many steps. It is made in the pool a slice at a time, as fast as the client
 * takes it. */
#pragma once

#include "web/http.h"

struct steps {
    void *state;
    /* Does a bounded piece of work, and appends what it has to send. */
    enum step (*take)(void *state, GString *body, struct error *error);
    void (*free)(void *state);
};

/* Makes them the response's stream. The response frees the state, also if it fails. */
void slices_start(struct response *response, struct steps steps);

/* The same, but it counts among the server's answers. If too many are under way, this is an
 * ERROR_UNAVAILABLE, with which the caller must fail the response. */
bool slices_admit(struct server *server, struct response *response, struct steps steps,
                  struct error *error);
