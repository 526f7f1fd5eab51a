#include "web/maps/drawing.h"

#include "formats/jpeg_writer.h"
#include "web/maps/canvas.h"
#include "web/maps/heat_cells.h"
#include "web/maps/map_scan.h"
#include "web/maps/palette.h"
#include "web/slices.h"

#include <stdatomic.h>

enum {
    STEP_PIXELS = 1 << 19,
    STEP_SHAPES = 32,
    /* A bound on memory. A small picture counts as more, for what its scan holds. */
    ALL_DRAWINGS_PIXELS = 64 << 20,
    LEAST_DRAWING_PIXELS = 1 << 19,
};

static atomic_int pixels_under_way;

struct drawing {
    struct map *map;
    enum step (*take_step)(struct drawing *drawing, GString *body, struct error *error);
    int counted_pixels;

    /* Of the layer at hand. */
    struct map_layer *layer;
    struct map_scan scan;
    struct canvas *canvas;
    struct heat *heat;
    int64_t peak;
    uint8_t *heat_pixels;
    size_t row, row_count; /* Of its batch, and later of its picture. */
    struct picture picture;
    struct colour palette[RAMP_COLOURS];

    struct colour *blend; /* Of the layers so far, unless a palette will do. */
    struct png_writer *writer;
    struct jpeg_writer *jpeg_writer;
};

static enum step open_layer(struct drawing *drawing, GString *body, struct error *error);

static void close_layer(struct drawing *drawing) {
    map_scan_close(&drawing->scan);
    g_clear_pointer(&drawing->canvas, canvas_free);
    g_clear_pointer(&drawing->heat, heat_close);
    g_clear_pointer(&drawing->heat_pixels, g_free);
    drawing->row = drawing->row_count = 0;
}

static enum step encode_jpeg(struct drawing *drawing, GString *body, struct error *error) {
    (void)error;
    if (!drawing->jpeg_writer)
        drawing->jpeg_writer = jpeg_writer_new(&drawing->picture);
    return jpeg_writer_write(drawing->jpeg_writer, STEP_PIXELS, body) ? STEP_FINISHED : STEP_WORKED;
}

static enum step encode_png(struct drawing *drawing, GString *body, struct error *error) {
    if (!drawing->writer)
        drawing->writer = png_writer_new(&drawing->picture);
    if (!png_writer_write(drawing->writer, STEP_PIXELS, body, error))
        return STEP_FAILED;
    return png_writer_is_finished(drawing->writer) ? STEP_FINISHED : STEP_WORKED;
}

static enum step blend_layer(struct drawing *drawing, GString *body, struct error *error) {
    (void)body, (void)error;
    const struct map *map = drawing->map;
    size_t width = drawing->picture.width, height = drawing->picture.height;
    size_t end = MIN(drawing->row + STEP_PIXELS / width, height);
    for (size_t i = drawing->row * width; drawing->layer == map->layers && i < end * width; i++)
        drawing->blend[i] = map->background;
    picture_lay_over(&drawing->picture, drawing->row, end, drawing->blend);
    if ((drawing->row = end) < height)
        return STEP_WORKED;
    close_layer(drawing);
    drawing->picture = (struct picture){(uint32_t)width, (uint32_t)height,
                                        width * sizeof(struct colour), (void *)drawing->blend};
    drawing->take_step = ++drawing->layer < map->layers + map->layer_count ? open_layer
                         : map->is_jpeg                                    ? encode_jpeg
                                                                           : encode_png;
    return STEP_WORKED;
}

/* A lone layer keeps its palette, which is several times as fast to encode. */
static enum step finish_layer(struct drawing *drawing, struct picture picture) {
    drawing->picture = picture;
    drawing->picture.palette = drawing->palette;
    drawing->row = 0;
    for (unsigned i = 0; !drawing->blend && i < picture.colour_count; i++)
        drawing->palette[i] = colour_over(drawing->palette[i], drawing->map->background);
    drawing->take_step = drawing->blend ? blend_layer : encode_png;
    return STEP_WORKED;
}

static void draw_some_rows(struct drawing *drawing) {
    struct map_scan *scan = &drawing->scan;
    const struct point *points = scan->features.batch->points;
    size_t first = drawing->row;
    if (map_scan_has_only_points(scan))
        drawing->row = drawing->row_count;
    for (int drawn = 0; drawing->row < drawing->row_count && drawn < STEP_SHAPES; drawing->row++) {
        const struct shape *shape = map_scan_shape(scan, drawing->row);
        if (!shape)
            continue;
        if (points)
            canvas_add_points(drawing->canvas, points + first, drawing->row - first);
        canvas_add_shape(drawing->canvas, shape, map_scan_radius_m(scan, drawing->row));
        first = drawing->row + 1;
        drawn++;
    }
    if (points)
        canvas_add_points(drawing->canvas, points + first, drawing->row - first);
}

static enum step draw_features(struct drawing *drawing, GString *body, struct error *error) {
    (void)body;
    if (drawing->row < drawing->row_count) {
        draw_some_rows(drawing);
        return STEP_WORKED;
    }
    enum step step = map_scan_next(&drawing->scan, error);
    if (step == STEP_WORKED) {
        drawing->row = 0;
        drawing->row_count = drawing->scan.features.batch->count;
    }
    if (step != STEP_FINISHED)
        return step;
    map_scan_close(&drawing->scan);
    palette_of_ink(drawing->layer->colour, drawing->palette);
    return finish_layer(drawing, canvas_finish(drawing->canvas));
}

static enum step draw_heat(struct drawing *drawing, GString *body, struct error *error) {
    (void)body;
    const struct frame *frame = &drawing->map->frame;
    struct heat_frame under = heat_cells_under(frame, 0, 0, frame->width, frame->height);
    g_autoptr(GArray) none = pairs_new();
    const GArray *cells = none;
    enum step step = under.rows ? heat_count(drawing->heat, &under, &cells, error) : STEP_FINISHED;
    if (step != STEP_FINISHED)
        return step;
    drawing->heat_pixels =
        heat_cells_paint(frame, cells, heat_measure(drawing->heat), drawing->peak);
    g_clear_pointer(&drawing->heat, heat_close);
    palette_of_heat(drawing->palette);
    return finish_layer(drawing,
                        (struct picture){(uint32_t)frame->width, (uint32_t)frame->height,
                                         (size_t)frame->width, drawing->heat_pixels,
                                         .colour_count = RAMP_COLOURS, .repeats_rows = true});
}

static enum step find_peak(struct drawing *drawing, GString *body, struct error *error) {
    (void)body;
    enum step step = heat_peak(drawing->heat, heat_level_of(&drawing->map->frame),
                               drawing->layer->filter_text, &drawing->peak, error);
    if (step != STEP_FINISHED)
        return step;
    drawing->take_step = draw_heat;
    return STEP_WORKED;
}

static enum step open_layer(struct drawing *drawing, GString *body, struct error *error) {
    (void)body;
    struct map_layer *layer = drawing->layer;
    drawing->take_step = layer->features ? draw_features : find_peak;
    if (layer->features)
        drawing->canvas = canvas_new(&drawing->map->frame);
    if (layer->features
            ? map_scan_open(&drawing->scan, layer, canvas_view(drawing->canvas), false, error)
            : (drawing->heat = map_layer_open_heat(drawing->map, layer, error)) != NULL)
        return STEP_WORKED;
    error_prefix(error, "%s", layer->name);
    return STEP_FAILED;
}

static enum step take_step(void *state, GString *body, struct error *error) {
    struct drawing *drawing = state;
    return drawing->take_step(drawing, body, error);
}

static void free_drawing(void *state) {
    struct drawing *drawing = state;
    png_writer_free(drawing->writer);
    jpeg_writer_free(drawing->jpeg_writer);
    close_layer(drawing);
    map_free(drawing->map);
    g_free(drawing->blend);
    pixels_under_way -= drawing->counted_pixels;
    g_free(drawing);
}

bool drawing_start(struct map *map, struct response *response, struct error *error) {
    int pixels = map->frame.width * map->frame.height;
    struct drawing *drawing = g_new(struct drawing, 1);
    *drawing = (struct drawing){map, open_layer, MAX(pixels, LEAST_DRAWING_PIXELS), map->layers};
    if (atomic_fetch_add(&pixels_under_way, drawing->counted_pixels) >
        ALL_DRAWINGS_PIXELS - drawing->counted_pixels) {
        free_drawing(drawing);
        return error_set(error, ERROR_UNAVAILABLE,
                         "too many maps are being drawn; try again later");
    }
    if (map->layer_count > 1 || map->is_jpeg)
        drawing->blend = g_new(struct colour, pixels);
    response->content_type = map->is_jpeg ? JPEG_MEDIA_TYPE : PNG_MEDIA_TYPE;
    slices_start(response, (struct steps){drawing, take_step, free_drawing});
    return true;
}
