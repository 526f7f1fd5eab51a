/* The watched part of the shared grid. Once per frame interval it asks every grid task what has
 * changed, and sums the answers: a round. While nothing changes there are no rounds. */
#pragma once

#include "web/server.h"
#include "web/tile.h"

struct live_grid;

/* Called after each round, when the tiles' deltas are new. If the tiles were filled afresh, the
 * deltas do not follow from the frames before. */
typedef void round_listener(void *context, bool starts_afresh);

struct live_grid *live_grid_new(struct server *server, round_listener *on_round, void *context,
                                struct error *error);
/* After the server's context has been destroyed. NULL is allowed. */
void live_grid_free(struct live_grid *grid);

/* A tile is watched from the next round until it is released as often as it was taken. */
struct tile *live_grid_take_tile(struct live_grid *grid, uint64_t key);
void live_grid_release_tile(struct live_grid *grid, struct tile *tile);
size_t live_grid_tile_count(const struct live_grid *grid);

/* Starts afresh if the tasks have. */
void live_grid_follow_orders(struct live_grid *grid);

/* Makes sure that there will be a round. */
void live_grid_want_round(struct live_grid *grid);

/* The weight at which the ramp ends for a watched level. */
int64_t live_grid_peak(const struct live_grid *grid, enum measure measure, unsigned level);
