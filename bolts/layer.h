/* Keeps the newest records that reach it, for the server to publish. */
#pragma once

#include "topology/topology.h"

struct layer_bolt_config {
    const char *name;
    GPtrArray *keys;
    int64_t limit;
    size_t memory_bytes;
};

/* It answers any request with a packed batch, oldest first. The weights are serial numbers, which
 * set the records apart. A record takes over that of the one which it supersedes. */
extern const struct component layer_bolt;

/* The name of the layer that a node publishes, or NULL. */
static inline const char *published_name(const struct node *node) {
    return node->component == &layer_bolt ? ((const struct layer_bolt_config *)node->config)->name
                                          : NULL;
}
