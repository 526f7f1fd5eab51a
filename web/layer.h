/* The layers that a topology publishes. Each answers two things, its fields and a scan with a
 * filter, and every service reads them through here. These calls wait, so they are for the pool. */
#pragma once

#include "filter/filter.h"
#include "web/server.h"

/* NULL if the node publishes none. */
const char *layer_name(const struct node *node);
const struct node *layer_find(const struct topology *topology, const char *name);

struct layer_outline {
    uint64_t count;
    unsigned parts;
    GPtrArray *fields; /* Names, core ones first, ending with NULL. The caller frees it. */
};

bool layer_outline(const struct server *server, const struct node *layer,
                   struct layer_outline *outline, struct error *error);

/* The layer as it was at one moment, oldest record first. */
struct layer_scan;

/* The filter, or NULL for all, must outlive the scan. NULL on failure. */
struct layer_scan *layer_scan_open(const struct server *server, const struct node *layer,
                                   const struct filter *filter, struct error *error);
/* Does a bounded piece of work, so the batch may be empty. NULL at the end. */
const struct batch *layer_scan_next(struct layer_scan *scan);
void layer_scan_close(struct layer_scan *scan); /* NULL is allowed. */
