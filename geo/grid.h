/* Equal-angle cells over a box, with row 0 in the south. A cell includes its west and south edges;
 * the box's own east and north edges belong to the last cells. Each coarser level halves it. */
#pragma once

#include "geo/box.h"

struct grid_size {
    uint32_t columns, rows;
};

/* An option parser: "COLUMNSxROWS" into a struct grid_size. */
bool grid_size_parse(const char *text, void *size, struct error *error);

struct grid_axis {
    uint32_t span_e7;
    /* Cells per unit, with 64 bits after the point, rounded up. Vector instructions can multiply
     * halves. */
    uint32_t whole, fraction_high, fraction_low;
    uint32_t last;
};

struct grid {
    struct box area;
    struct grid_size size;
    struct grid_axis across, up;
};

/* The area must have a width and a height. */
struct grid grid_make(struct box area, struct grid_size size);

/* A cell as one word that is never zero, and that sorts by level, then row, then column. */
typedef uint64_t grid_cell;

#define CELL_NONE UINT64_C(0)

static inline grid_cell cell_make(unsigned level, uint32_t column, uint32_t row) {
    return (uint64_t)(level + 1) << 48 | (uint64_t)row << 24 | column;
}

static inline unsigned cell_level(grid_cell cell) {
    return (unsigned)(cell >> 48) - 1;
}

static inline uint32_t cell_column(grid_cell cell) {
    return cell & 0xffffff;
}

static inline uint32_t cell_row(grid_cell cell) {
    return cell >> 24 & 0xffffff;
}

/* The cell that contains this one, `levels` further up. */
static inline grid_cell cell_ancestor(grid_cell cell, unsigned levels) {
    return cell_make(cell_level(cell) + levels, cell_column(cell) >> levels,
                     cell_row(cell) >> levels);
}

/* floor(offset * cells / span) without a division. It is exact because offset and span are below
 * 2^32, so the rounding of the fraction adds less than 1 / span. */
static inline uint32_t grid_axis_index(const struct grid_axis *axis, uint32_t offset_e7) {
    uint64_t part = (uint64_t)offset_e7 * axis->fraction_high +
                    ((uint64_t)offset_e7 * axis->fraction_low >> 32);
    uint32_t index = offset_e7 * axis->whole + (uint32_t)(part >> 32);
    return index < axis->last ? index : axis->last;
}

/* False outside the area. */
static inline bool grid_find(const struct grid *grid, struct point point, uint32_t *column,
                             uint32_t *row) {
    struct box area = grid->area;
    uint32_t is_west = point.lon_e7<area.west_e7, crosses = area.west_e7> area.east_e7;
    uint32_t east_e7 =
        (uint32_t)point.lon_e7 - (uint32_t)area.west_e7 + (-is_west & (uint32_t)FULL_CIRCLE_E7);
    uint32_t north_e7 = (uint32_t)point.lat_e7 - (uint32_t)area.south_e7;
    *column = grid_axis_index(&grid->across, east_e7);
    *row = grid_axis_index(&grid->up, north_e7);
    return (is_west <= crosses) & (east_e7 <= grid->across.span_e7) &
           (point.lat_e7 >= area.south_e7) & (point.lat_e7 <= area.north_e7);
}

/* The level 0 cell of a point, or CELL_NONE outside the area. */
static inline grid_cell grid_locate(const struct grid *grid, struct point point) {
    uint32_t column, row;
    return grid_find(grid, point, &column, &row) ? cell_make(0, column, row) : CELL_NONE;
}
