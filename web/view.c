#include "web/view.h"

#include "formats/document.h"

enum {
    MOST_CELLS_ACROSS = 1024
};

enum frame_kind {
    FRAME_SNAPSHOT = 1,
    FRAME_DELTA = 2,
};

struct frame_header {
    uint8_t kind, level, measure, zero;
    uint32_t tile_count, first_column, first_row, columns, rows;
    double peak;
};
_Static_assert(sizeof(struct frame_header) == 32, "as docs/protocol.md has it");

static const struct grid_size default_size = {256, 128};

static struct view_key make_key(const struct grid_traits *traits, struct box area,
                                struct grid_size most, int measure) {
    struct grid grid = grid_make(traits->area, traits->size);
    return (struct view_key){tiles_covering(&grid, area, most), (uint32_t)measure};
}

struct view_key view_key_default(const struct grid_traits *grid) {
    return make_key(grid, grid->area, default_size, __builtin_ctz(grid->measures));
}

bool view_key_parse(const struct grid_traits *grid, struct text json, struct view_key *key,
                    struct error *error) {
    g_autoptr(cJSON) view = document_parse(json, error);
    if (!view ||
        !document_check_keys(view, (const char *[]){"area", "size", "measure", NULL}, error))
        return false;
    const cJSON *area_json = document_member(view, "area");
    const cJSON *size_json = document_member(view, "size");
    const cJSON *measure_json = document_member(view, "measure");
    struct box area = grid->area;
    double size[2] = {default_size.columns, default_size.rows};
    int measure = __builtin_ctz(grid->measures);

    if (area_json && !document_box(area_json, &area, error))
        return error_prefix(error, "area");
    if ((size_json && !document_numbers(size_json, size, 2)) || MIN(size[0], size[1]) < 1 ||
        MAX(size[0], size[1]) > MOST_CELLS_ACROSS)
        return error_set(error, ERROR_CONFIG, "size: must be two numbers from 1 to %d",
                         MOST_CELLS_ACROSS);
    if (measure_json &&
        !choice_find(measure_names, cJSON_IsString(measure_json) ? measure_json->valuestring : "",
                     &measure, error))
        return error_prefix(error, "measure");
    if (!(grid->measures >> measure & 1))
        return error_set(error, ERROR_CONFIG, "measure: %s is not being kept",
                         measure_names[measure]);
    *key = make_key(grid, area, (struct grid_size){(uint32_t)size[0], (uint32_t)size[1]}, measure);
    return true;
}

struct view *view_new(struct live_grid *grid, struct view_key key) {
    struct view *view = g_new(struct view, 1);
    *view = (struct view){.key = key,
                          .grid = grid,
                          .tiles = g_ptr_array_new(),
                          .delta = g_string_new(NULL),
                          .snapshot = g_string_new(NULL)};
    for (size_t i = 0; i < (size_t)key.range.columns * key.range.rows; i++)
        g_ptr_array_add(
            view->tiles,
            live_grid_take_tile(grid, measured(key.measure, tile_range_at(&key.range, i))));
    return view;
}

void view_free(void *pointer) {
    struct view *view = pointer;
    for (guint i = 0; i < view->tiles->len; i++)
        live_grid_release_tile(view->grid, view->tiles->pdata[i]);
    g_ptr_array_unref(view->tiles);
    g_string_free(view->delta, TRUE);
    g_string_free(view->snapshot, TRUE);
    g_free(view);
}

static void compose(const struct view *view, enum frame_kind kind, GString *out) {
    const struct tile_range *range = &view->key.range;
    struct frame_header header = {.kind = kind,
                                  .level = (uint8_t)range->level,
                                  .measure = (uint8_t)view->key.measure,
                                  .first_column = range->first_column,
                                  .first_row = range->first_row,
                                  .columns = range->columns,
                                  .rows = range->rows,
                                  .peak = (double)view->peak};
    g_string_set_size(out, LWS_PRE + sizeof header);
    for (guint i = 0; i < view->tiles->len; i++) {
        struct tile *tile = view->tiles->pdata[i];
        struct text cells = kind == FRAME_DELTA ? buffer_text(tile->delta) : tile_snapshot(tile);
        header.tile_count += cells.length > 0;
        buffer_append(out, cells);
    }
    memcpy(out->str + LWS_PRE, &header, sizeof header);
}

bool view_refresh(struct view *view) {
    int64_t peak = live_grid_peak(view->grid, view->key.measure, view->key.range.level);
    bool has_changed = peak != view->peak;
    view->peak = peak;
    view->is_complete = true;
    for (guint i = 0; i < view->tiles->len; i++) {
        const struct tile *tile = view->tiles->pdata[i];
        view->is_complete &= tile->is_complete;
        has_changed |= tile->delta->len > 0;
    }
    view->snapshot_is_current &= !has_changed;
    if (has_changed)
        compose(view, FRAME_DELTA, view->delta);
    return has_changed;
}

GString *view_snapshot(struct view *view) {
    if (!view->snapshot_is_current)
        compose(view, FRAME_SNAPSHOT, view->snapshot);
    view->snapshot_is_current = true;
    return view->snapshot;
}
