#pragma once

#include "formats/read_options.h"
#include "io/redis.h"
#include "topology/component.h"

struct redis_spout_config {
    struct redis_address queue;
    bool drains, peeks, trims;
    struct read_options read;
};

extern const struct component redis_spout;
