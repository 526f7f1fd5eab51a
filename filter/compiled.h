/* What a filter is made of, for the files of this folder. */
#pragma once

#include "filter/plan.h"

struct filter {
    int other_holders;
    struct pool pool;
    struct node *root; /* Resolved. */
    struct plan plan;
    struct filter_bounds bounds, shape_bounds;
    unsigned parts;
    bool reads_geometry, reads_id;
    size_t field_count;
    const char **fields;
    struct place *field_places;               /* Where each is first named. */
    struct place core_places[PROPERTY_FIELD]; /* The same, with no source for those not named. */
};

/* Resolves and compiles a tree. It takes over the pool's holdings, also on failure. A NULL root
 * gives NULL, and leaves the error as it is. */
struct filter *filter_of_tree(struct node *root, struct pool *pool, struct error *error);

/* Works out from the root what it reads. */
void filter_survey(struct filter *filter);
/* Points a scope at a batch. `fields` is the scope's, and has room for the filter's. */
void filter_bind(const struct filter *filter, const struct batch *batch, struct scope *scope,
                 const struct column **fields);
