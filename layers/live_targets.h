/* Asks the grid's tasks for some of their targets. It waits, so it is for the server's pool. */
#pragma once

#include "core/builder.h"
#include "geo/box.h"
#include "topology/run.h"

/* The viewable grid, if it keeps its targets' records. Else NULL. */
const struct node *live_targets_grid(const struct run *run);

struct live_search {
    struct box area;
    const char *cql;           /* A valid filter, or NULL. */
    size_t enough;             /* It stops once it has this many, and may give more. */
    size_t stride;             /* Above one for a sample: it looks only at every so many targets. */
    size_t enough_bytes;       /* It also stops once they take this much, unless it is zero. */
    const char *const *fields; /* To keep, ending with NULL; or NULL for all. */
};

/* Fills an empty builder, which has all parts or only points, with the newest record of each target
 * found. */
bool live_targets_find(const struct run *run, struct live_search search, struct builder *found,
                       struct error *error);
