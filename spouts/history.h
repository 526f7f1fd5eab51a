#pragma once

#include "filter/selection.h"
#include "store/scan.h"
#include "topology/component.h"

struct history_spout_config {
    const char *path;
    struct selection selection;
    bool explains;
    int64_t expire_ms;

    /* Prepared, so that all tasks read the same state, after a crash too. */
    struct scan_plan plan;
    struct error failure; /* Which counts only on the host that runs it. */
    struct extent extent;
    bool has_shapes;
};

extern const struct component history_spout;

#define EXPLAIN_OPTION(offset)                                                                     \
    {                                                                                              \
        "explain", OPTION_FLAG, offset,                                                            \
            .help =                                                                                \
                "Say which index of a history was used, and how many keys and blocks were read."   \
    }
