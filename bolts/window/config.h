/* What the window bolt and its combiner share. */
#pragma once

#include "bolts/window/slices.h"
#include "topology/combiner.h"

enum {
    LEAST_SLICES_BYTES = 64 << 10,
};

struct window_config {
    struct window_plan plan;
    GPtrArray *by, *aggregate_texts;
    int64_t lateness_ms;
    size_t memory_bytes;

    GPtrArray *keys, *inputs; /* Lists as in named_fields.h. */
    GPtrArray *result_columns;
    const char *const *result_fields; /* Those of them after the core ones. */
};

/* Only for input that ends. */
extern const struct combiner window_combiner;
