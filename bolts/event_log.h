#pragma once

#include "io/redis.h"
#include "store/retention.h"
#include "topology/component.h"

struct events_bolt_config {
    struct retention retention;
    struct redis_address stream; /* Its key is NULL if there is none. */
    int64_t patience_ms;
};

#define EVENT_LOG_IDENTITY "the event log"
#define EVENT_LOG_LACKS_FOLDER                                                                     \
    "an events bolt needs the run's --data, or \"placement\": \"process\" for a log that ends "    \
    "with the run"

extern const struct component events_bolt;
extern const struct option_spec events_option_table[];
