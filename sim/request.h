/* A request for flights: the body of POST /api/flights, which docs/protocol.md describes. The web
 * server checks it and publishes it as it is on a Redis channel, where simulators listen. */
#pragma once

#include "geo/box.h"
#include "io/redis.h"

/* Gives the number of flights asked for. The error names the key and what it must be. */
bool flight_request_check(struct text json, size_t *count, struct error *error);

/* The channel of the simulators that write to a queue. The caller frees it. */
char *flight_channel(const struct redis_address *queue);
