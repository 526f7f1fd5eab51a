#pragma once

#include "formats/read_options.h"
#include "io/feed_address.h"
#include "topology/component.h"

struct feed_spout_config {
    struct feed_address address;
    bool drains;
    bool fails_fast; /* The feed must be there at the start. Only commands set this. */
    int64_t poll_ms, expire_ms;
    struct read_options read;
};

extern const struct component feed_spout;

#define DRAIN_HELP                                                                                 \
    "End once the queue is empty, the other end has hung up, or one answer has been fetched."
#define POLL_OPTION(offset)                                                                        \
    {                                                                                              \
        "poll", OPTION_CUSTOM, offset, .parse = duration_parse, .placeholder = "SECONDS",          \
                                       .help = "How often an HTTP address is fetched. By default " \
                                               "1 for aircraft.json, and otherwise 10."            \
    }
