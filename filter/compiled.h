/* What a filter is made of, for the files of this folder. */
#pragma once

#include "filter/plan.h"

struct filter {
    struct pool pool;
    struct node *root; /* Resolved. */
    struct plan plan;
    struct filter_bounds bounds, shape_bounds;
    unsigned parts;
    bool reads_geometry;
    size_t field_count;
    const char **fields;
    struct place *field_places; /* Where each is first named. */
};
