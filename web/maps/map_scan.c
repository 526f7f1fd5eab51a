#include "web/maps/map_scan.h"

#define RADIUS_FIELD "radius"

enum {
    ROWS_AHEAD = 32
};

static double wrapped(double lon) {
    return lon - 360 * floor((lon + 180) / 360);
}

static bool add_place(struct map_scan *scan, struct envelope where, struct error *error) {
    bool is_round = where.east - where.west >= 359;
    if (is_round && where.south <= -90 && where.north >= 90)
        return true;
    g_autofree char *text =
        g_strdup_printf("S_INTERSECTS(geom, BBOX(%.12f, %.12f, %.12f, %.12f))%s",
                        is_round ? -180 : wrapped(where.west), CLAMP(where.south, -90, 90),
                        is_round ? 180 : -wrapped(-where.east), CLAMP(where.north, -90, 90),
                        scan->has_circles ? " OR " RADIUS_FIELD " > 0" : "");
    return filter_add(&scan->filter, text, error);
}

bool map_scan_open(struct map_scan *scan, struct map_layer *layer, struct envelope where,
                   bool is_whole, struct error *error) {
    *scan = (struct map_scan){.filter = g_steal_pointer(&layer->filter)};
    g_autoptr(shared_layer_view) view = layer_view_open(layer->features, error);
    const struct layer_outline *outline = view ? layer_view_outline(view, error) : NULL;
    if (!outline)
        return false;
    for (size_t i = 0; layer->features->has_circles && i < outline->field_count; i++)
        scan->has_circles |= strcmp(outline->fields[i].name, RADIUS_FIELD) == 0;
    if (!add_place(scan, where, error))
        return false;
    bool needs_fields =
        scan->has_circles || (outline->geometry != GEOMETRY_POINTS && !layer->features->has_shapes);
    struct layer_query query = {
        .filter = scan->filter,
        .during = layer->has_span ? &layer->span : NULL,
        .parts = is_whole ? PART_REPORT : PART_POINT | (needs_fields ? PART_FIELDS : 0),
        .wants_feature_ids = is_whole,
    };
    return (scan->scan = layer_scan_open(view, &query, error)) != NULL;
}

void map_scan_close(struct map_scan *scan) {
    layer_scan_close(scan->scan);
    filter_free(scan->filter);
    shape_free(scan->parsed);
    *scan = (struct map_scan){0};
}

enum step map_scan_next(struct map_scan *scan, struct error *error) {
    enum step step = layer_scan_next(scan->scan, &scan->features, error);
    if (step == STEP_WORKED) {
        scan->geometries = batch_field(scan->features.batch, GEOMETRY_FIELD);
        scan->radii = scan->has_circles ? batch_field(scan->features.batch, RADIUS_FIELD) : NULL;
    }
    return step;
}

bool map_scan_has_only_points(const struct map_scan *scan) {
    return !scan->features.shapes && !scan->geometries && !scan->radii;
}

/* A shape is three steps from its corners. This way many wait for memory together. */
static inline __attribute__((always_inline)) void fetch_ahead(const struct shape *const *shapes,
                                                              size_t count) {
    for (size_t i = 0; i < count; i++)
        if (shapes[i]) {
            __builtin_prefetch(shapes[i]);
            __builtin_prefetch(&shapes[i]->parts);
        }
    for (size_t i = 0; i < count; i++)
        if (shapes[i] && shapes[i]->part_count > 0) {
            __builtin_prefetch(shapes[i]->parts);
            __builtin_prefetch(&shapes[i]->parts->positions);
        }
    for (size_t i = 0; i < count; i++)
        if (shapes[i] && shapes[i]->part_count > 0 && shapes[i]->parts->positions) {
            __builtin_prefetch(shapes[i]->parts->positions);
            __builtin_prefetch(&shapes[i]->parts->positions[shapes[i]->parts->position_count - 1]);
        }
}

const struct shape *map_scan_shape(struct map_scan *scan, size_t row) {
    const struct batch *batch = scan->features.batch;
    if (scan->features.shapes && scan->features.shapes[row]) {
        if (row % ROWS_AHEAD == 0)
            fetch_ahead(scan->features.shapes + row, MIN(batch->count - row, ROWS_AHEAD));
        return scan->features.shapes[row];
    }
    g_clear_pointer(&scan->parsed, shape_free);
    struct error no_geometry;
    if (!scan->features.shapes && scan->geometries && scan->geometries->tags[row] == VALUE_JSON)
        scan->parsed =
            shape_parse_geojson(column_value(batch, scan->geometries, row).text, &no_geometry);
    if (!scan->parsed && map_scan_radius_m(scan, row) > 0 && batch->points &&
        point_is_set(batch->points[row]))
        scan->parsed = shape_from_point(batch->points[row]);
    return scan->parsed;
}

double map_scan_radius_m(const struct map_scan *scan, size_t row) {
    if (!scan->radii)
        return 0;
    struct value radius = column_value(scan->features.batch, scan->radii, row);
    int64_t radius_mm;
    return value_rescale(&radius, 3, &radius_mm) ? (double)MAX(radius_mm, 0) / 1000 : 0;
}
