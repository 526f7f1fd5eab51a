#include "web/maps/heat_cells.h"

#include "formats/ramp.h"

/* Not round, so that round scales and places are not at a threshold. */
#define LEAST_CELL_PIXELS 2.837
#define PIXEL_CENTRE 0.500137

/* Else lone targets would have the palest colour, which a light map hides. */
#define LEAST_RAMP_END 10

static double cell_degrees(unsigned level) {
    return ldexp(180, (int)level - HEAT_TOP_LEVEL);
}

unsigned heat_level_for(double pixels_per_degree) {
    unsigned level = 0;
    while (level < HEAT_TOP_LEVEL && cell_degrees(level) * pixels_per_degree < LEAST_CELL_PIXELS)
        level++;
    return level;
}

unsigned heat_level_of(const struct frame *frame) {
    return heat_level_for(frame_pixels_per_degree(frame));
}

/* These two go on beyond the world's edges. */
static int64_t column_at(const struct frame *frame, double degrees, int x) {
    return (int64_t)floor((frame_lon(frame, x + PIXEL_CENTRE) + 180) / degrees);
}

static int64_t row_at(const struct frame *frame, double degrees, int y) {
    return (int64_t)floor((frame_lat(frame, y + PIXEL_CENTRE) + 90) / degrees);
}

struct heat_frame heat_cells_under(const struct frame *frame, int left, int top, int right,
                                   int bottom) {
    unsigned level = heat_level_of(frame);
    struct heat_frame cells = heat_level_frame(level);
    double degrees = cell_degrees(level);
    int64_t west = column_at(frame, degrees, left), east = column_at(frame, degrees, right - 1) + 1;
    int64_t south = row_at(frame, degrees, bottom - 1), north = row_at(frame, degrees, top) + 1;
    cells.first_column = (uint32_t)west % cells.size.columns;
    cells.columns = (uint32_t)MIN(east - west, cells.size.columns);
    cells.first_row = (uint32_t)CLAMP(south, 0, cells.size.rows);
    cells.rows = (uint32_t)CLAMP(north, 0, cells.size.rows) - cells.first_row;
    return cells;
}

double heat_ramp_end(enum measure measure, int64_t peak) {
    return MAX((double)peak / (double)powers_of_ten[measure_places(measure)], LEAST_RAMP_END);
}

uint8_t *heat_cells_paint(const struct frame *frame, const GArray *cells, enum measure measure,
                          int64_t peak) {
    struct heat_frame under = heat_cells_under(frame, 0, 0, frame->width, frame->height);
    double degrees = cell_degrees(heat_level_of(frame));
    double unit = (double)powers_of_ten[measure_places(measure)];
    double ramp_end = heat_ramp_end(measure, peak);
    size_t width = (size_t)frame->width, next = 0;
    uint8_t *pixels = g_malloc0_n(width, (size_t)frame->height);
    g_autofree uint8_t *shades = g_malloc(under.columns);
    g_autofree uint32_t *columns = g_new(uint32_t, width);
    for (int x = 0; x < frame->width; x++)
        columns[x] =
            ((uint32_t)column_at(frame, degrees, x) - under.first_column) % under.size.columns;

    const struct pair *pairs = (const void *)cells->data;
    int64_t row_below = -1;
    for (int y = frame->height - 1; y >= 0; y--) {
        int64_t row = row_at(frame, degrees, y) - under.first_row;
        uint8_t *line = pixels + (size_t)y * width;
        if (row < 0 || row >= under.rows)
            continue;
        if (row == row_below) {
            memcpy(line, line + width, width);
            continue;
        }
        row_below = row;
        memset(shades, 0, under.columns);
        for (; next < cells->len && cell_row(pairs[next].key) <= row; next++) {
            unsigned shade = ramp_index((double)pairs[next].value / unit, ramp_end);
            if (cell_row(pairs[next].key) == row)
                shades[cell_column(pairs[next].key)] = (uint8_t)MAX(shade, 1);
        }
        for (size_t x = 0; x < width; x++)
            line[x] = shades[columns[x]];
    }
    return pixels;
}
