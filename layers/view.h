/* What a view is made of, for its scans. */
#pragma once

#include "layers/kind.h"

struct layer_view {
    const struct layer *layer;
    void *snapshot;
    GMutex lock;
    struct survey *survey; /* NULL until the outline has been made. */
    struct layer_outline outline;
};

/* About how much memory a view or a scan keeps from being freed. */
size_t layer_view_bytes(const struct layer_view *view);
size_t layer_scan_bytes(const struct layer_scan *scan);

/* As layer_scan_next(), but it gives at most so many features and holds back the rest. */
enum step layer_scan_take(struct layer_scan *scan, uint64_t most, struct features *features,
                          struct error *error);
bool layer_scan_holds_some(const struct layer_scan *scan);
