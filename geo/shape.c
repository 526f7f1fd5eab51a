#include "geo/shape.h"

#include "geo/plain_geojson.h"

const char *const shape_type_names[] = {
    "Point",        "LineString",         "Polygon", "MultiPoint", "MultiLineString",
    "MultiPolygon", "GeometryCollection",
};

static int32_t units_of(double degrees, double (*round_off)(double), int32_t most_e7) {
    return (int32_t)CLAMP(round_off(degrees * DEGREE_E7), -most_e7, most_e7);
}

struct box box_of_envelope(struct envelope envelope) {
    return (struct box){
        units_of(envelope.west, floor, LON_MAX_E7), units_of(envelope.south, floor, LAT_MAX_E7),
        units_of(envelope.east, ceil, LON_MAX_E7), units_of(envelope.north, ceil, LAT_MAX_E7)};
}

static void shape_destroy(struct shape *shape) {
    for (size_t i = 0; i < shape->part_count; i++)
        shape_destroy(&shape->parts[i]);
    g_free(shape->parts);
    g_free(shape->positions);
}

void shape_free(struct shape *shape) {
    if (shape)
        shape_destroy(shape);
    g_free(shape);
}

static void envelope_add(struct envelope *all, struct envelope more) {
    *all = (struct envelope){MIN(all->west, more.west), MIN(all->south, more.south),
                             MAX(all->east, more.east), MAX(all->north, more.north)};
}

static void start_shape(struct shape *shape, enum shape_type type, size_t room) {
    *shape = (struct shape){.type = type, .envelope = ENVELOPE_EMPTY};
    if (type <= SHAPE_LINE)
        shape->positions = g_new0(struct position, room);
    else
        shape->parts = g_new0(struct shape, room);
}

static void add_position(struct shape *shape, struct position position) {
    shape->positions[shape->position_count++] = position;
    envelope_add(&shape->envelope, envelope_between(position, position));
}

static bool is_coordinate(const cJSON *item) {
    return item && cJSON_IsNumber(item) && isfinite(item->valuedouble);
}

static bool read_position(struct shape *shape, const cJSON *array, struct error *error) {
    const cJSON *lon = cJSON_IsArray(array) ? array->child : NULL;
    if (!lon || !is_coordinate(lon) || !is_coordinate(lon->next))
        return error_set(error, ERROR_INPUT, "a position must be a longitude and a latitude");
    add_position(shape, (struct position){lon->valuedouble, lon->next->valuedouble});
    return true;
}

static bool is_ring(const struct shape *line) {
    return line->position_count >= 4 &&
           position_equal(line->positions[0], line->positions[line->position_count - 1]);
}

static bool read_geometry(struct shape *shape, const cJSON *geometry, struct error *error);

/* After a failure too, the shape is fit to be destroyed. */
static bool read_contents(struct shape *shape, enum shape_type type, const cJSON *array,
                          struct error *error) {
    if (!array || !cJSON_IsArray(array))
        return error_set(error, ERROR_INPUT, "expected an array of %s",
                         type == SHAPE_COLLECTION ? "geometries" : "coordinates");
    start_shape(shape, array->child ? type : SHAPE_COLLECTION, (size_t)cJSON_GetArraySize(array));
    if (shape->type == SHAPE_POINT)
        return read_position(shape, array, error);
    for (const cJSON *item = array->child; item; item = item->next) {
        if (type == SHAPE_LINE) {
            if (!read_position(shape, item, error))
                return false;
            continue;
        }
        struct shape *part = &shape->parts[shape->part_count++];
        enum shape_type part_type = type == SHAPE_POLYGON ? SHAPE_LINE : type - SHAPE_MULTI_POINT;
        if (type == SHAPE_COLLECTION ? !read_geometry(part, item, error)
                                     : !read_contents(part, part_type, item, error))
            return false;
        if (shape_is_empty(part))
            shape->part_count--;
        else if (type == SHAPE_POLYGON && !is_ring(part))
            return error_set(error, ERROR_INPUT,
                             "a ring must have four positions or more, and end where it starts");
        envelope_add(&shape->envelope, part->envelope);
    }
    if (shape_is_empty(shape)) {
        shape_destroy(shape);
        start_shape(shape, SHAPE_COLLECTION, 0);
    }
    return shape->position_count != 1 ||
           error_set(error, ERROR_INPUT, "a line must have two positions or more");
}

static bool read_geometry(struct shape *shape, const cJSON *geometry, struct error *error) {
    const char *name = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(geometry, "type"));
    for (enum shape_type type = 0; name && type <= SHAPE_COLLECTION; type++) {
        if (g_ascii_strcasecmp(name, shape_type_names[type]) != 0)
            continue;
        const char *key = type == SHAPE_COLLECTION ? "geometries" : "coordinates";
        return read_contents(shape, type, cJSON_GetObjectItemCaseSensitive(geometry, key), error);
    }
    return error_set(error, ERROR_INPUT, "the type is not that of a GeoJSON geometry");
}

struct shape *shape_from_geojson(const cJSON *geometry, struct error *error) {
    struct shape *shape = g_new0(struct shape, 1);
    if (read_geometry(shape, geometry, error))
        return shape;
    shape_free(shape);
    return NULL;
}

struct shape *shape_parse_geojson(struct text text, struct error *error) {
    g_autofree cJSON *plain = plain_geojson_parse(text);
    if (plain)
        return shape_from_geojson(plain, error);
    cJSON *geometry = cJSON_ParseWithLength(text.bytes, text.length);
    struct shape *shape = shape_from_geojson(geometry, error);
    cJSON_Delete(geometry);
    return shape;
}

static void make_box(struct shape *shape, double west, double south, double east, double north) {
    if (west == east || south == north) {
        start_shape(shape, west == east && south == north ? SHAPE_POINT : SHAPE_LINE, 2);
        add_position(shape, (struct position){west, south});
        if (shape->type == SHAPE_LINE)
            add_position(shape, (struct position){east, north});
        return;
    }
    const struct position corners[] = {
        {west, south}, {east, south}, {east, north}, {west, north}, {west, south}};
    start_shape(shape, SHAPE_POLYGON, 1);
    struct shape *ring = &shape->parts[shape->part_count++];
    start_shape(ring, SHAPE_LINE, G_N_ELEMENTS(corners));
    for (size_t i = 0; i < G_N_ELEMENTS(corners); i++)
        add_position(ring, corners[i]);
    shape->envelope = ring->envelope;
}

struct shape *shape_from_box(double west, double south, double east, double north) {
    struct shape *shape = g_new0(struct shape, 1);
    if (west <= east) {
        make_box(shape, west, south, east, north);
        return shape;
    }
    start_shape(shape, SHAPE_COLLECTION, 2);
    make_box(&shape->parts[0], MIN(west, 180), south, 180, north);
    make_box(&shape->parts[1], -180, south, MAX(east, -180), north);
    shape->part_count = 2;
    shape->envelope = (struct envelope){-180, south, 180, north};
    if (shape->parts[0].type == shape->parts[1].type)
        shape->type = SHAPE_MULTI_POINT + shape->parts[0].type;
    return shape;
}

bool shape_equal(const struct shape *a, const struct shape *b) {
    if (a->type != b->type || a->position_count != b->position_count ||
        a->part_count != b->part_count)
        return false;
    for (size_t i = 0; i < a->position_count; i++)
        if (!position_equal(a->positions[i], b->positions[i]))
            return false;
    for (size_t i = 0; i < a->part_count; i++)
        if (!shape_equal(&a->parts[i], &b->parts[i]))
            return false;
    return true;
}

bool shape_is_rectangle(const struct shape *shape) {
    if (shape->type != SHAPE_POLYGON || shape->part_count != 1 || shape->parts->position_count != 5)
        return false;
    const struct position *corners = shape->parts->positions;
    bool starts_level = corners[0].lat == corners[1].lat;
    for (size_t i = 0; i < 4; i++) {
        bool is_level = (i % 2 == 0) == starts_level;
        if ((corners[i].lat == corners[i + 1].lat) != is_level ||
            (corners[i].lon == corners[i + 1].lon) == is_level)
            return false;
    }
    return true;
}

struct shape *shape_from_point(struct point point) {
    struct position position = position_of_point(point);
    return shape_from_box(position.lon, position.lat, position.lon, position.lat);
}
