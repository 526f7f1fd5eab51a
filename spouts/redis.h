#pragma once

#include "formats/read_options.h"
#include "io/redis.h"
#include "topology/component.h"

struct redis_spout_config {
    struct redis_address queue;
    bool drains, peeks;
    int64_t expire_ms;
    /* Only commands set these. */
    bool owns_queue; /* Nobody else reads the stream, so it is trimmed even with no data directory.
                      */
    bool fails_fast; /* Redis must be there at the start. */
    struct read_options read;
};

extern const struct component redis_spout;

#define PEEK_HELP "Change nothing in Redis: trim no stream, and take no items off a list."
