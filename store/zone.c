#include "store/zone.h"

#include "core/time.h"
#include "formats/packed.h"

struct zone *zone_share(struct zone *zone) {
    return g_atomic_rc_box_acquire(zone);
}

static void clear_zone(void *pointer) {
    struct zone *zone = pointer;
    g_slist_free_full(zone->shapes, (GDestroyNotify)shape_free);
    g_slist_free_full(zone->filters, (GDestroyNotify)filter_free);
    g_free(zone->parts);
    g_free((char *)zone->rows.bytes);
    g_free(zone->name);
}

void zone_release(void *zone) {
    if (zone)
        g_atomic_rc_box_release_full(zone, clear_zone);
}

struct zone *zone_new(struct text name) {
    struct zone *zone = g_atomic_rc_box_new(struct zone);
    *zone = (struct zone){g_strndup(name.bytes, name.length), -1, -1};
    return zone;
}

struct value feature_property(const struct batch *batch, const char *name) {
    const struct column *column = strcmp(name, "id") == 0 ? batch_field(batch, "source_id") : NULL;
    column = column ? column : strcmp(name, "id") == 0 ? &batch->ids : batch_field(batch, name);
    struct value value = column ? column_value(batch, column, 0) : (struct value){VALUE_ABSENT};
    return value.tag == VALUE_TEXT && value.text.length == 0 ? (struct value){VALUE_NULL} : value;
}

/* It leaves the amount as it is if the feature has none. */
static bool read_amount(const struct batch *feature, const char *name, const char *unit,
                        double most, double *amount, struct error *error) {
    struct value value = feature_property(feature, name);
    int64_t thousandths;
    if (value_is_missing(&value))
        return true;
    if (!value_rescale(&value, 3, &thousandths) || thousandths < 0 ||
        (double)thousandths > 1000 * most)
        return error_set(error, ERROR_INPUT, "its %s must be a number of %s, from 0 to %.0f", name,
                         unit, most);
    *amount = (double)thousandths / 1000;
    return true;
}

static bool read_filter(struct zone *zone, const struct batch *feature,
                        const struct filter **filter, struct error *error) {
    struct value value = feature_property(feature, "filter");
    if (value_is_missing(&value))
        return true;
    struct filter *parsed = tag_is_in_heap(value.tag) ? filter_parse(value.text, error) : NULL;
    if (!parsed)
        return tag_is_in_heap(value.tag) ? error_prefix(error, "its filter")
                                         : error_set(error, ERROR_INPUT, "its filter must be CQL");
    zone->filters = g_slist_prepend(zone->filters, parsed);
    *filter = parsed;
    return true;
}

static bool add_parts(struct zone *zone, struct zone_part part, struct error *error) {
    const struct shape *shape = part.shape;
    if (shape->part_count + shape->position_count == 0)
        return error_set(error, ERROR_INPUT, "its geometry is empty");
    if (shape->type == SHAPE_COLLECTION || shape->type == SHAPE_MULTI_POINT) {
        for (size_t i = 0; i < shape->part_count; i++)
            if (!add_parts(zone, (struct zone_part){&shape->parts[i], part.radius_m, part.filter},
                           error))
                return false;
        return true;
    }
    if (shape->type == SHAPE_POINT && part.radius_m == 0)
        return error_set(error, ERROR_INPUT, "it is a point, so it needs a radius in metres");
    if ((shape->type == SHAPE_LINE || shape->type == SHAPE_MULTI_LINE) && part.radius_m > 0)
        return error_set(error, ERROR_INPUT,
                         "a line has no radius; for a corridor, give a polygon");
    if ((zone->part_count & (zone->part_count - 1)) == 0)
        zone->parts = g_renew(struct zone_part, zone->parts, MAX(2 * zone->part_count, 1));
    zone->parts[zone->part_count++] = part;
    return true;
}

bool zone_add_feature(struct zone *zone, const struct batch *feature, struct shape *shape,
                      struct error *error) {
    struct zone_part part = {shape};
    double dwell_s = (double)zone->dwell_ms / SECOND_MS;
    size_t size = packed_size(feature, PART_REPORT), length = zone->rows.length;
    char *rows = g_realloc((char *)zone->rows.bytes, length + size);
    packed_write(feature, PART_REPORT, rows + length);
    zone->rows = (struct text){rows, length + size};
    zone->shapes = g_slist_prepend(zone->shapes, shape);
    bool is_added =
        (shape_is_polygonal(shape) ||
         read_amount(feature, "radius", "metres", ZONE_MOST_METRES, &part.radius_m, error)) &&
        read_amount(feature, "margin", "metres", ZONE_MOST_METRES, &zone->margin_m, error) &&
        read_amount(feature, "dwell", "seconds", ZONE_MOST_SECONDS, &dwell_s, error) &&
        read_filter(zone, feature, &part.filter, error) && add_parts(zone, part, error);
    zone->dwell_ms = llround(dwell_s * SECOND_MS);
    return is_added || error_prefix(error, "zone \"%.60s\"", zone->name);
}

static bool take_feature(struct text *rows, struct packed_view *view, struct error *error) {
    if (!packed_take(view, rows, error) || !packed_check_values(&view->batch, error))
        return false;
    return (view->batch.count == 1 && view->batch.parts == PART_REPORT &&
            view->batch.ids.tags[0] != VALUE_ABSENT && view->batch.times_ms[0] == TIME_NONE &&
            (!point_is_set(*view->batch.points) ||
             coordinates_are_valid(view->batch.points->lon_e7, view->batch.points->lat_e7))) ||
           error_set(error, ERROR_INPUT, "not a feature of a zone");
}

struct zone *zone_from_rows(struct text rows, struct error *error) {
    struct packed_view view = {0};
    const struct batch *feature = &view.batch;
    struct zone *zone = NULL;
    do {
        struct shape *shape =
            take_feature(&rows, &view, error)
                ? shape_of_row(feature, batch_field(feature, GEOMETRY_FIELD), 0, error)
                : NULL;
        if (shape && !zone)
            zone = zone_new(column_value(feature, &feature->ids, 0).text);
        if (!shape || !zone_add_feature(zone, feature, shape, error))
            g_clear_pointer(&zone, zone_release);
    } while (zone && rows.length > 0);
    packed_view_destroy(&view);
    return zone;
}

size_t zone_write(GString *out, const struct zone *zone, size_t written) {
    struct packed_view view = {0};
    struct error impossible;
    for (struct text rows = zone->rows; rows.length > 0 && packed_take(&view, &rows, &impossible);)
        features_write(out, &view.batch, written++);
    packed_view_destroy(&view);
    return written;
}
