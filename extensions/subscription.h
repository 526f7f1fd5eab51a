/* Which records a shell bolt gets, and as which tuples. */
#pragma once

#include "extensions/shell.h"
#include "topology/topology.h"

/* What Storm calls a stream of a source component. */
struct subscription {
    const struct stream *stream;
    const char *name;
    GStrv fields;
    bool is_picked; /* It is only those records whose STREAM_FIELD holds its name. */
};

/* Whether the bolt at the end of `stream` takes what its source emits under that name. */
bool subscription_exists(const struct stream *stream, const char *name);

/* An array of them for a node of a planned topology, which must outlive it; empty for a spout. NULL
 * if the node's options do not suit its sources. */
GArray *subscriptions_find(const struct topology *topology, const struct node *node,
                           struct error *error);

/* Whether that would succeed. True of any node that is no shell bolt. */
bool subscriptions_check(const struct topology *topology, const struct node *node,
                         struct error *error);
