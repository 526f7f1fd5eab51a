/* Keeps the newest records that reach it, for the server to publish. */
#pragma once

#include "topology/topology.h"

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
    LAYER_RECORDS = 'r', /* The reply is a packed batch, oldest first. Its weights are the records'
                            serial numbers, which differ, and which a record takes over from the one
                            that it supersedes. */
};

extern const struct component layer_bolt;

/* The name of the layer that a node publishes, or NULL. */
static inline const char *published_name(const struct node *node) {
    return node->component == &layer_bolt ? ((const struct layer_bolt_config *)node->config)->name
                                          : NULL;
}
