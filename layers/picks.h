/* Some rows of other features, whose text they share. One thread at a time. */
#pragma once

#include "core/builder.h"
#include "layers/layer.h"

/* A zeroed one is ready. */
struct picks {
    struct builder rows;
    GPtrArray *shapes;
};

void picks_destroy(struct picks *picks);

/* The rows are chosen as for builder_append(), and have those of `parts` that `from` has, but no
 * feature ids. They last until the next call, and no longer than `from`. */
struct features picks_take(struct picks *picks, struct features from, unsigned parts,
                           const uint32_t *rows, size_t first, size_t count);
