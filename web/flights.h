/* The server's side of the simulator: it passes requests on through Redis. */
#pragma once

#include "web/http.h"

/* POST /api/flights. */
void flights_handle(const struct request *request, struct response *response);

/* Keeps `simulator_listens` up to date. */
struct simulator_probe;

struct simulator_probe *simulator_probe_new(struct server *server);
void simulator_probe_free(struct simulator_probe *probe);
/* Looks again in the pool, unless the last look is still under way. */
void simulator_probe_start(struct simulator_probe *probe);
