#include "geo/tiles.h"

#include <glib.h>

/* Level 0 cells from `first` to `last`. `last` may pass the grid's end if the span wraps. */
struct cell_span {
    uint64_t first, last;
    bool exists;
};

static struct cell_span clip(const struct grid_axis *axis, int64_t from_e7, int64_t to_e7) {
    if (to_e7 < 0 || from_e7 > (int64_t)axis->span_e7)
        return (struct cell_span){0};
    return (struct cell_span){grid_axis_index(axis, (uint32_t)MAX(from_e7, 0)),
                              grid_axis_index(axis, (uint32_t)MIN(to_e7, axis->span_e7)), true};
}

static struct cell_span columns_in_view(const struct grid *grid, struct box view) {
    int64_t from_e7 =
        ((int64_t)view.west_e7 - grid->area.west_e7 + FULL_CIRCLE_E7) % FULL_CIRCLE_E7;
    int64_t to_e7 = from_e7 + box_width_e7(view);
    struct cell_span near = clip(&grid->across, from_e7, to_e7);
    struct cell_span wrapped =
        clip(&grid->across, from_e7 - FULL_CIRCLE_E7, to_e7 - FULL_CIRCLE_E7);
    if (!near.exists || !wrapped.exists)
        return near.exists ? near : wrapped;
    return (struct cell_span){near.first, wrapped.last + grid->size.columns, true};
}

unsigned grid_top_level(const struct grid *grid) {
    uint32_t last = MAX(grid->size.columns, grid->size.rows) - 1;
    return last ? g_bit_storage(last) : 0;
}

static bool fits(int64_t view_e7, const struct grid_axis *axis, unsigned level, uint32_t most) {
    return (double)view_e7 * (axis->last + 1) <= (double)((uint64_t)axis->span_e7 << level) * most;
}

struct tile_range tiles_covering(const struct grid *grid, struct box view, struct grid_size most) {
    struct cell_span across = columns_in_view(grid, view);
    struct cell_span up = clip(&grid->up, (int64_t)view.south_e7 - grid->area.south_e7,
                               (int64_t)view.north_e7 - grid->area.south_e7);
    for (unsigned level = 0;; level++) {
        unsigned shift = level + TILE_BITS;
        struct tile_range range = {.level = level, .wrap = (grid->across.last >> shift) + 1};
        if (across.exists && up.exists) {
            range.first_column = (uint32_t)(across.first >> shift);
            range.columns = (uint32_t)(across.last >> shift) - range.first_column + 1;
            range.first_row = (uint32_t)(up.first >> shift);
            range.rows = (uint32_t)(up.last >> shift) - range.first_row + 1;
        }
        /* Tiles only meet across the seam if whole ones go right round the globe. */
        bool seamless = grid->across.span_e7 == FULL_CIRCLE_E7 &&
                        grid->size.columns % (UINT64_C(1) << shift) == 0;
        if (range.rows &&
            (range.columns >= range.wrap || (across.last > grid->across.last && !seamless))) {
            range.first_column = 0;
            range.columns = range.wrap;
        }
        if (level == grid_top_level(grid) ||
            (fits(box_width_e7(view), &grid->across, level, most.columns) &&
             fits(box_height_e7(view), &grid->up, level, most.rows) &&
             range.columns <= most.columns / TILE_SIDE + 3))
            return range;
    }
}
