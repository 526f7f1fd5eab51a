/* How coarse a view of the records a consumer can do with. History then answers from keys alone
 * where it can: a block becomes two weighted rows, its south-west corner at its first time and its
 * north-east corner at its last. */
#pragma once

#include "geo/grid.h"

struct summary_traits {
    bool is_welcome;
    int64_t step_ms; /* If set, the block must lie within one such step from the epoch. */
    struct box area; /* If set, it must lie within one cell of this grid. */
    struct grid_size size;
};
