#include "web/maps/legend.h"

#include "web/maps/canvas.h"
#include "web/maps/heat_cells.h"
#include "web/maps/palette.h"
#include "web/slices.h"

enum {
    SWATCH_PIXELS = 20,
    RAMP_WIDTH = 160,
    RAMP_HEIGHT = 32,
    PADDING = 4,
    BAR_WIDTH = RAMP_WIDTH - 2 * PADDING,
    BAR_END = 18,
    LABEL_TOP = 22,
    GLYPH_COLUMNS = 5,
    GLYPH_ROWS = 7,
    GLYPH_ADVANCE = GLYPH_COLUMNS + 1,
    BLACK = 1, /* It takes the place of a colour that is next to the coldest. */
};

static const char glyph_names[] = "0123456789kMGlowhig";
static const uint8_t glyphs[][GLYPH_ROWS] = {
    {14, 17, 17, 17, 17, 17, 14}, {4, 12, 4, 4, 4, 4, 14},      {14, 17, 1, 2, 4, 8, 31},
    {14, 17, 1, 6, 1, 17, 14},    {2, 6, 10, 18, 31, 2, 2},     {31, 16, 30, 1, 1, 17, 14},
    {6, 8, 16, 30, 17, 17, 14},   {31, 1, 2, 4, 8, 8, 8},       {14, 17, 17, 14, 17, 17, 14},
    {14, 17, 17, 15, 1, 2, 12},   {16, 16, 18, 20, 24, 20, 18}, {17, 27, 21, 21, 17, 17, 17},
    {14, 17, 16, 23, 17, 17, 14}, {12, 4, 4, 4, 4, 4, 14},      {0, 0, 14, 17, 17, 17, 14},
    {0, 0, 17, 17, 21, 21, 10},   {16, 16, 22, 25, 17, 17, 17}, {4, 0, 12, 4, 4, 4, 14},
    {0, 0, 15, 17, 15, 1, 14},
};

typedef uint8_t ramp_row[RAMP_WIDTH];

struct legend {
    struct map *map;
    double pixels_per_degree;
    struct heat *heat;
};

struct grid_size legend_size(const struct map_layer *layer) {
    return layer->features ? (struct grid_size){SWATCH_PIXELS, SWATCH_PIXELS}
                           : (struct grid_size){RAMP_WIDTH, RAMP_HEIGHT};
}

/* Under a place along the bar, unless it would come near `*right`, which it moves to its left. */
static void write_label(ramp_row *rows, const char *text, double along, int *right) {
    int width = (int)strlen(text) * GLYPH_ADVANCE - 1,
        tick = PADDING + (int)(along * (BAR_WIDTH - 1));
    int left = CLAMP(tick - width / 2, PADDING - 2, RAMP_WIDTH - PADDING + 2 - width);
    if (left + width + GLYPH_ADVANCE > *right)
        return;
    *right = left;
    rows[BAR_END][tick] = rows[BAR_END + 1][tick] = BLACK;
    for (; *text; text++, left += GLYPH_ADVANCE)
        for (int row = 0; row < GLYPH_ROWS; row++)
            for (int column = 0; column < GLYPH_COLUMNS; column++)
                if (glyphs[strchr(glyph_names, *text) - glyph_names][row] << column & 16)
                    rows[LABEL_TOP + row][left + column] = BLACK;
}

/* The peak, and each power of ten below it that there is room for. */
static void write_numbers(ramp_row *rows, double peak, int *right) {
    for (int64_t number = (int64_t)peak; number > 0;
         number = number > 1 ? powers_of_ten[(int)log10((double)number - 0.5)] : 0) {
        static const char *const suffixes[] = {"", "k", "M", "G"};
        int thousands = MIN((int)log10((double)number + 0.5) / 3, 3);
        g_autofree char *text = g_strdup_printf(
            "%" G_GINT64_FORMAT "%s", number / powers_of_ten[3 * thousands], suffixes[thousands]);
        write_label(rows, text, ramp_index((double)number, peak) / (RAMP_COLOURS - 1.0), right);
    }
}

static bool write_ramp(double peak, GString *body, struct error *error) {
    ramp_row rows[RAMP_HEIGHT] = {0};
    struct colour palette[RAMP_COLOURS];
    palette_of_heat(palette);
    for (int i = 0; i < RAMP_COLOURS; i++)
        palette[i] = colour_over(palette[i], COLOUR_WHITE);
    palette[BLACK] = (struct colour){.alpha = UINT8_MAX};
    for (int row = PADDING; row < BAR_END; row++)
        for (int x = 0; x < BAR_WIDTH; x++)
            rows[row][PADDING + x] =
                (uint8_t)MAX(x * (RAMP_COLOURS - 1) / (BAR_WIDTH - 1), BLACK + 1);
    int right = INT_MAX;
    if (peak >= 1) {
        write_numbers(rows, peak, &right);
    } else {
        write_label(rows, "high", 1, &right);
        write_label(rows, "low", 0, &right);
    }
    return picture_write_png(
        &(struct picture){RAMP_WIDTH, RAMP_HEIGHT, RAMP_WIDTH, *rows, palette, RAMP_COLOURS}, body,
        error);
}

/* A sample feature, drawn as on a map where a pixel is a degree. */
static bool write_swatch(const struct map_layer *layer, GString *body, struct error *error) {
    g_autoptr(shared_layer_view) view = layer_view_open(layer->features, error);
    const struct layer_outline *outline = view ? layer_view_outline(view, error) : NULL;
    if (!outline)
        return false;
    const char *sample =
        outline->geometry == GEOMETRY_LINES
            ? "{\"type\":\"LineString\",\"coordinates\":[[3,4],[8,13],[12,7],[17,16]]}"
        : outline->geometry > GEOMETRY_LINES
            ? "{\"type\":\"Polygon\",\"coordinates\":[[[3,3],[17,3],[17,17],[3,17],[3,3]]]}"
            : "{\"type\":\"Point\",\"coordinates\":[10,10]}";
    struct canvas *canvas =
        canvas_new(&(struct frame){SWATCH_PIXELS, SWATCH_PIXELS, false, 0, SWATCH_PIXELS, 1, 1});
    struct shape *shape = shape_parse_geojson(text_of(sample), error);
    struct colour palette[INK_COLOURS];
    canvas_add_shape(canvas, shape, 0);
    palette_of_ink(layer->colour, palette);
    struct picture picture = canvas_finish(canvas);
    picture.palette = palette;
    bool is_written = picture_write_png(&picture, body, error);
    shape_free(shape);
    canvas_free(canvas);
    return is_written;
}

static enum step take_step(void *state, GString *body, struct error *error) {
    struct legend *legend = state;
    const struct map_layer *layer = legend->map->layers;
    if (layer->features)
        return write_swatch(layer, body, error) ? STEP_FINISHED : STEP_FAILED;
    if (!legend->heat && !(legend->heat = map_layer_open_heat(legend->map, layer, error)))
        return STEP_FAILED;
    double ramp_end = 0;
    if (legend->pixels_per_degree > 0) {
        int64_t peak;
        enum step step = heat_peak(legend->heat, heat_level_for(legend->pixels_per_degree),
                                   layer->filter_text, &peak, error);
        if (step != STEP_FINISHED)
            return step;
        ramp_end = heat_ramp_end(heat_measure(legend->heat), peak);
    }
    return write_ramp(ramp_end, body, error) ? STEP_FINISHED : STEP_FAILED;
}

static void free_legend(void *state) {
    struct legend *legend = state;
    heat_close(legend->heat);
    map_free(legend->map);
    g_free(legend);
}

bool legend_start(struct server *server, struct map *map, double pixels_per_degree,
                  struct response *response, struct error *error) {
    struct legend *legend = g_new(struct legend, 1);
    *legend = (struct legend){map, pixels_per_degree};
    response->content_type = PNG_MEDIA_TYPE;
    return slices_admit(server, response, (struct steps){legend, take_step, free_legend}, error);
}
