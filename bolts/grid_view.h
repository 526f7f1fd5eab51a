/* Answers the web server's requests about one task's share of a grid. */
#pragma once

#include "bolts/density.h"

/* Zero it, then set `density`, which reports its changes to `watch`. */
struct grid_view {
    struct watch watch;
    struct density *density;
    uint64_t session;
    uint64_t version; /* Raise it whenever the density may have changed. */
    struct {
        int64_t weight, due_ms;
        uint64_t version;
    } peaks[MEASURE_COUNT][GRID_LEVELS];
};

/* As a component's answer(). */
bool grid_view_answer(struct grid_view *view, struct text request, GString *reply);
