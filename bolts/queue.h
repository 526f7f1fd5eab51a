#pragma once

#include "io/redis.h"
#include "topology/component.h"

struct queue_bolt_config {
    struct redis_address queue;
    int format; /* An index into its choices. */
};

extern const struct component queue_bolt;
extern const struct option_spec queue_bolt_options[];
