#include "geo/grid.h"

#include "core/limits.h"

#include <glib.h>

bool grid_size_parse(const char *text, void *size, struct error *error) {
    g_auto(GStrv) sides = g_strsplit_set(text, "xX,", 3);
    guint64 columns, rows;
    if (g_strv_length(sides) != 2 ||
        !g_ascii_string_to_unsigned(sides[0], 10, 1, LIMIT_GRID_SIDE, &columns, NULL) ||
        !g_ascii_string_to_unsigned(sides[1], 10, 1, LIMIT_GRID_SIDE, &rows, NULL))
        return error_set(error, ERROR_CONFIG, "must be COLUMNSxROWS, each from 1 to %d",
                         LIMIT_GRID_SIDE);
    *(struct grid_size *)size = (struct grid_size){(uint32_t)columns, (uint32_t)rows};
    return true;
}

static struct grid_axis make_axis(int64_t span_e7, uint32_t cells) {
    uint64_t span = (uint64_t)span_e7;
    unsigned __int128 per_unit = (((unsigned __int128)cells << 64) + span - 1) / span;
    return (struct grid_axis){(uint32_t)span, (uint32_t)(per_unit >> 64),
                              (uint32_t)(per_unit >> 32), (uint32_t)per_unit, cells - 1};
}

struct grid grid_make(struct box area, struct grid_size size) {
    return (struct grid){area, size, make_axis(box_width_e7(area), size.columns),
                         make_axis(box_height_e7(area), size.rows)};
}
