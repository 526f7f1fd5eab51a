/* Density as the grid's tasks have it now. */
#include "bolts/grid/requests.h"
#include "core/array.h"
#include "layers/heat_inside.h"
#include "layers/live_targets.h"

bool heat_is_at_level(const struct heat *heat, const struct heat_frame *frame, unsigned *level) {
    if (!heat->tasks_have_it)
        return false;
    const struct grid_traits *grid = &heat->grid->traits.grid;
    *level = g_bit_storage(grid->size.columns / frame->size.columns) - 1;
    return memcmp(&frame->area, &grid->area, sizeof grid->area) == 0 &&
           frame->size.columns << *level == grid->size.columns &&
           (uint64_t)frame->size.rows << *level == grid->size.rows;
}

bool heat_ask_peak(const struct heat *heat, unsigned level, int64_t *weight, struct error *error) {
    g_autoptr(GArray) cells = pairs_new();
    struct grid_request request = {GRID_PEAK, .measure = heat->measure,
                                   .first = cell_make(level, 0, 0)};
    return grid_gather(heat->run, heat->grid, &request, cells, weight, error);
}

/* Each side of the antimeridian takes a request. */
static bool gather(struct heat *heat, uint64_t kind, unsigned level, const struct heat_frame *frame,
                   struct error *error) {
    uint32_t end = frame->first_column + frame->columns, columns = frame->size.columns,
             last_row = frame->first_row + frame->rows - 1;
    unsigned up = heat_counted_level(heat, frame);
    struct grid_request request = {
        kind,
        .area = frame->area,
        .size = frame->size,
        .measure = heat->measure,
        .first = cell_ancestor(cell_make(level, frame->first_column, frame->first_row), up),
        .last = cell_ancestor(cell_make(level, MIN(end, columns) - 1, last_row), up)};
    if (!grid_gather(heat->run, heat->grid, &request, heat->cells, NULL, error))
        return false;
    request.first = cell_ancestor(cell_make(level, 0, frame->first_row), up);
    request.last = cell_ancestor(cell_make(level, end - columns - 1, last_row), up);
    return end <= columns || grid_gather(heat->run, heat->grid, &request, heat->cells, NULL, error);
}

/* The finest cells of a grid that can have their centres in a box. */
static struct heat_frame frame_around(const struct grid *grid, struct box box) {
    struct heat_frame frame = heat_whole_frame(grid->area, grid->size);
    uint32_t west, south, east, north;
    if (grid_find(grid, (struct point){box.west_e7, box.south_e7}, &west, &south) &&
        grid_find(grid, (struct point){box.east_e7, box.north_e7}, &east, &north) && west < east)
        frame = (struct heat_frame){grid->area, grid->size,      west,
                                    south,      east - west + 1, north - south + 1};
    return frame;
}

/* With no records to count again, each of the finest cells goes where its centre is. */
static bool gather_by_centres(struct heat *heat, const struct heat_frame *frame,
                              struct error *error) {
    const struct grid_traits *traits = &heat->grid->traits.grid;
    if (heat->measure == MEASURE_TARGETS || !box_is_set(traits->area))
        return error_set(
            error, ERROR_CONFIG,
            "the live grid has %s only in its own cells; for others, start the server with --data",
            measure_names[heat->measure]);
    struct grid own = grid_make(traits->area, traits->size),
                wanted = grid_make(frame->area, frame->size);
    struct heat_frame around = frame_around(&own, heat_frame_bounds(frame));
    if (!gather(heat, GRID_WEIGHTS, 0, &around, error))
        return false;
    struct pair *pairs = (void *)heat->cells->data;
    guint count = 0;
    for (guint i = 0; i < heat->cells->len; i++) {
        struct box box = heat_frame_bounds(&(struct heat_frame){
            own.area, own.size, cell_column(pairs[i].key), cell_row(pairs[i].key), 1, 1});
        struct point centre = {(int32_t)MIN(box.west_e7 + box_width_e7(box) / 2, LON_MAX_E7),
                               (int32_t)(box.south_e7 + box_height_e7(box) / 2)};
        pairs[count] = (struct pair){grid_locate(&wanted, centre), pairs[i].value};
        count += pairs[count].key != CELL_NONE;
    }
    g_array_set_size(heat->cells, count);
    return true;
}

static bool gather_matches(struct heat *heat, const struct heat_frame *frame, struct error *error) {
    struct grid grid = grid_make(frame->area, frame->size);
    struct builder found;
    builder_init(&found, PART_POINT, BATCH_ROWS);
    bool is_answered = live_targets_find(
        heat->run, (struct live_search){heat_frame_bounds(frame), heat->searched_cql, SIZE_MAX},
        &found, error);
    struct pair *pairs = array_resize(heat->cells, found.batch.count);
    guint count = 0;
    for (size_t row = 0; row < found.batch.count; row++) {
        pairs[count] = (struct pair){grid_locate(&grid, found.batch.points[row]), 1};
        count += pairs[count].key != CELL_NONE;
    }
    g_array_set_size(heat->cells, count);
    builder_destroy(&found);
    return is_answered;
}

bool heat_ask_tasks(struct heat *heat, const struct heat_frame *frame, struct error *error) {
    unsigned level;
    if (heat->searched_cql)
        return gather_matches(heat, frame, error);
    if (heat->measure == MEASURE_OCCUPANCY)
        return gather(heat, GRID_OCCUPANCY, 0, frame, error);
    return heat_is_at_level(heat, frame, &level) ? gather(heat, GRID_WEIGHTS, level, frame, error)
                                                 : gather_by_centres(heat, frame, error);
}
