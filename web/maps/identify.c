#include "web/maps/identify.h"

#include "core/named_column.h"
#include "geo/proximity.h"
#include "web/maps/canvas.h"
#include "web/maps/heat_cells.h"
#include "web/maps/map_scan.h"
#include "web/slices.h"

struct identification {
    struct map *map;
    struct identify_request wanted;
    struct envelope reach;
    GPtrArray *finds;

    size_t layers_left;
    struct map_scan scan;
    struct heat *heat;
    GArray *distances; /* Of this layer's finds, which are the last ones; in rising order. */
};

static bool has_circle_in_reach(const struct shape *shape, double radius_m, struct envelope reach) {
    for (size_t i = 0; shape->type > SHAPE_POLYGON && i < shape->part_count; i++)
        if (has_circle_in_reach(&shape->parts[i], radius_m, reach))
            return true;
    return shape->type == SHAPE_POINT
               ? envelope_nearest_m(reach, shape->positions[0]) <= radius_m
               : shape->type <= SHAPE_POLYGON && envelopes_meet(shape->envelope, reach);
}

static char *describe_feature(const struct identification *asked, const struct shape *shape,
                              size_t row) {
    const struct features *features = &asked->scan.features;
    const struct batch *batch = features->batch;
    g_autoptr(GString) geometry = g_string_new(NULL);
    shape_write_geojson(geometry, shape);
    struct find find = find_start(asked->wanted.format, features->ids[row], buffer_text(geometry));
    for (const char *const *core = (const char *[]){"id", "t", "lon", "lat", NULL}; *core; core++) {
        struct value value = named_value(batch, *core, row);
        if (!value_is_missing(&value) && !batch_field(batch, *core))
            find_add(&find, *core, value);
    }
    for (const struct column *field = batch->fields; field < batch->fields + batch->field_count;
         field++)
        if (field != asked->scan.geometries)
            find_add(&find, field->name, column_value(batch, field, row));
    return find_finish(&find);
}

/* Shapes that come this near all count as being right there. */
static double pixels_away(const struct identification *asked, const struct shape *shape) {
    const struct frame *frame = &asked->map->frame;
    if (shape->type != SHAPE_POINT)
        return 0;
    struct position at = shape->positions[0];
    return hypot(remainder(at.lon - envelope_middle(asked->reach).lon, 360) *
                     frame->pixels_per_degree_x,
                 frame_y(frame, at.lat) - (asked->wanted.y + 0.5));
}

static void consider(struct identification *asked, size_t row) {
    const struct batch *batch = asked->scan.features.batch;
    const struct shape *shape = map_scan_shape(&asked->scan, row);
    if (!shape && !(batch->points && point_is_set(batch->points[row])))
        return;
    struct position position = shape ? (struct position){0} : position_of_point(batch->points[row]);
    struct shape point = shape_of_position(&position);
    double radius_m = map_scan_radius_m(&asked->scan, row);
    shape = shape ? shape : &point;
    if (radius_m > 0 && !has_circle_in_reach(shape, radius_m, asked->reach))
        return;
    GArray *distances = asked->distances;
    double distance = pixels_away(asked, shape);
    guint place = distances->len, first = asked->finds->len - distances->len;
    while (place > 0 && g_array_index(distances, double, place - 1) > distance)
        place--;
    if (place == asked->wanted.feature_count)
        return;
    g_array_insert_val(distances, place, distance);
    g_ptr_array_insert(asked->finds, (int)(first + place), describe_feature(asked, shape, row));
    g_array_set_size(distances, (guint)MIN(distances->len, asked->wanted.feature_count));
    g_ptr_array_set_size(asked->finds, (int)(first + distances->len));
}

static enum step look_at_features(struct identification *asked, struct map_layer *layer,
                                  struct error *error) {
    if (!asked->scan.scan && !map_scan_open(&asked->scan, layer, asked->reach, true, error))
        return STEP_FAILED;
    enum step step = map_scan_next(&asked->scan, error);
    for (size_t row = 0; step == STEP_WORKED && row < asked->scan.features.batch->count; row++)
        consider(asked, row);
    return step;
}

static char *describe_cell(const struct identification *asked, struct heat_frame cell,
                           int64_t weight) {
    enum measure measure = heat_measure(asked->heat);
    double degrees = 360.0 / cell.size.columns;
    double west = cell.first_column * degrees - 180, south = cell.first_row * degrees - 90;
    struct shape *shape = shape_from_box(west, south, west + degrees, south + degrees);
    g_autoptr(GString) geometry = g_string_new(NULL);
    shape_write_geojson(geometry, shape);
    shape_free(shape);
    g_autofree char *id = g_strdup_printf(HEAT_NAME ".%u.%u.%u", heat_level_of(&asked->map->frame),
                                          cell.first_column, cell.first_row);
    struct find find = find_start(asked->wanted.format, text_of(id), buffer_text(geometry));
    find_add(&find, measure_names[measure], value_decimal(weight, measure_places(measure)));
    return find_finish(&find);
}

static enum step look_at_heat(struct identification *asked, const struct map_layer *layer,
                              struct error *error) {
    int x = asked->wanted.x, y = asked->wanted.y;
    struct heat_frame cell = heat_cells_under(&asked->map->frame, x, y, x + 1, y + 1);
    const GArray *cells = NULL;
    if (!asked->heat && !(asked->heat = map_layer_open_heat(asked->map, layer, error)))
        return STEP_FAILED;
    enum step step = cell.rows ? heat_count(asked->heat, &cell, &cells, error) : STEP_FINISHED;
    if (step == STEP_FINISHED && cells && cells->len > 0)
        g_ptr_array_add(asked->finds,
                        describe_cell(asked, cell, g_array_index(cells, struct pair, 0).value));
    return step;
}

static void close_layer(struct identification *asked) {
    map_scan_close(&asked->scan);
    g_clear_pointer(&asked->heat, heat_close);
    g_array_set_size(asked->distances, 0);
}

static enum step take_step(void *state, GString *body, struct error *error) {
    struct identification *asked = state;
    if (asked->layers_left == 0) {
        finds_write(asked->wanted.format, asked->finds, body);
        return STEP_FINISHED;
    }
    struct map_layer *layer = &asked->map->layers[asked->layers_left - 1];
    enum step step = !(asked->wanted.layers >> (asked->layers_left - 1) & 1) ? STEP_FINISHED
                     : layer->features ? look_at_features(asked, layer, error)
                                       : look_at_heat(asked, layer, error);
    if (step != STEP_FINISHED)
        return step;
    close_layer(asked);
    asked->layers_left--;
    return STEP_WORKED;
}

static void free_identification(void *state) {
    struct identification *asked = state;
    close_layer(asked);
    map_free(asked->map);
    g_ptr_array_unref(asked->finds);
    g_array_unref(asked->distances);
    g_free(asked);
}

bool identify_start(struct server *server, struct map *map, const struct identify_request *wanted,
                    struct response *response, struct error *error) {
    static const char *const content_types[] = {"text/plain; charset=utf-8",
                                                "text/html; charset=utf-8", "application/json"};
    double x = wanted->x + 0.5, y = wanted->y + 0.5, margin = MARK_REACH_PIXELS - 1;
    struct envelope reach =
        frame_envelope(&map->frame, x - margin, y - margin, x + margin, y + margin);
    double turns = 360 * round(envelope_middle(reach).lon / 360);
    struct identification *asked = g_new(struct identification, 1);
    *asked = (struct identification){map,
                                     *wanted,
                                     {reach.west - turns, CLAMP(reach.south, -90, 90),
                                      reach.east - turns, CLAMP(reach.north, -90, 90)},
                                     g_ptr_array_new_with_free_func(g_free),
                                     map->layer_count,
                                     .distances = g_array_new(FALSE, FALSE, sizeof(double))};
    response->content_type = content_types[wanted->format];
    return slices_admit(server, response, (struct steps){asked, take_step, free_identification},
                        error);
}
