/* Keeps the newest records that reach it, for the server to publish. */
#pragma once

#include "topology/component.h"

struct layer_bolt_config {
    const char *name;
    GPtrArray *keys;
    int64_t limit;
    size_t memory_bytes;
};

/* The one byte of a request. */
enum layer_request {
    LAYER_OUTLINE =
        'o', /* The reply is a u64 count of records, then field names, each with a NUL. */
    LAYER_RECORDS = 'r', /* The reply is a packed batch, oldest first. */
};

extern const struct component layer_bolt;
