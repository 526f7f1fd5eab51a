/* Tiles of 64 x 64 cells: the unit in which viewers watch a grid. A tile is named by its ancestor
 * cell TILE_BITS levels up. */
#pragma once

#include "geo/grid.h"

enum {
    TILE_BITS = 6,
    TILE_SIDE = 1 << TILE_BITS,
    TILE_CELLS = TILE_SIDE * TILE_SIDE,
    GRID_LEVELS = 25,
};

static inline grid_cell tile_of(grid_cell cell) {
    return cell_ancestor(cell, TILE_BITS);
}

/* The level of a tile's cells. */
static inline unsigned tile_level(grid_cell tile) {
    return cell_level(tile) - TILE_BITS;
}

static inline unsigned index_in_tile(grid_cell cell) {
    return cell_row(cell) % TILE_SIDE * TILE_SIDE + cell_column(cell) % TILE_SIDE;
}

/* Columns count on modulo `wrap`, so a range may cross the antimeridian. */
struct tile_range {
    uint32_t level, first_column, first_row, columns, rows, wrap;
};

/* The tiles that cover `view`, at the finest level where it spans at most `most` cells. The range
 * is empty if the view misses the grid. */
struct tile_range tiles_covering(const struct grid *grid, struct box view, struct grid_size most);

static inline grid_cell tile_range_at(const struct tile_range *range, size_t index) {
    return cell_make(range->level + TILE_BITS,
                     (range->first_column + (uint32_t)(index % range->columns)) % range->wrap,
                     range->first_row + (uint32_t)(index / range->columns));
}

/* The level at which the whole grid is one cell. */
unsigned grid_top_level(const struct grid *grid);
