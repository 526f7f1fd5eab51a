/* A range of tiles in one measure, and its frames. All who look at the same range share one. */
#pragma once

#include "web/live_grid.h"

struct view_key {
    struct tile_range range;
    uint32_t measure;
};

/* Works out the key from a viewer's message. */
bool view_key_parse(const struct grid_traits *grid, struct text json, struct view_key *key,
                    struct error *error);
/* What a viewer sees until it asks for something else. */
struct view_key view_key_default(const struct grid_traits *grid);

/* Messages have LWS_PRE spare bytes in front, for libwebsockets to put its header in. */
struct view {
    struct view_key key;
    struct live_grid *grid;
    GQueue viewers;
    GPtrArray *tiles;
    bool is_complete;
    int64_t peak;
    GString *delta, *snapshot;
    bool snapshot_is_current;
};

struct view *view_new(struct live_grid *grid, struct view_key key);
void view_free(void *view);

/* Call after each round. Returns whether there is a new delta; if not, the last one stands. */
bool view_refresh(struct view *view);

/* For a view that is complete. */
GString *view_snapshot(struct view *view);
