#include "formats/geometry.h"

#include "formats/document.h"
#include "geo/mend.h"

/* `depth` is how many arrays down the rings are. One that is too short is padded, and will be found
 * to enclose nothing. */
static void close_rings(cJSON *array, int depth) {
    if (!cJSON_IsArray(array) || !array->child)
        return;
    for (cJSON *item = array->child; item && depth > 0; item = item->next)
        close_rings(item, depth - 1);
    if (depth > 0 || cJSON_GetArraySize(array->child) < 2 || !cJSON_IsNumber(array->child->child))
        return;
    do
        cJSON_AddItemToArray(array, cJSON_Duplicate(array->child, true));
    while (cJSON_GetArraySize(array) < 4);
}

static void close_geometry(const cJSON *geometry) {
    const char *type = cJSON_GetStringValue(document_member(geometry, "type"));
    const cJSON *part;
    cJSON_ArrayForEach (part, document_member(geometry, "geometries")) {
        close_geometry(part);
    }
    for (int depth = 1; type && depth <= 2; depth++)
        if (g_ascii_strcasecmp(type, depth == 1 ? "Polygon" : "MultiPolygon") == 0)
            close_rings(cJSON_GetObjectItemCaseSensitive(geometry, "coordinates"), depth);
}

/* close_rings() adds a position to the rings that were closed too. */
static void drop_second_closings(struct shape *shape) {
    for (size_t i = 0; i < shape->part_count; i++) {
        struct shape *part = &shape->parts[i];
        drop_second_closings(part);
        if (shape->type == SHAPE_POLYGON && part->position_count > 4 &&
            position_equal(part->positions[0], part->positions[part->position_count - 2]))
            part->position_count--;
    }
}

struct shape *geometry_parse(struct text geojson, bool *was_open, struct error *error) {
    struct error ignored;
    struct shape *shape = shape_parse_geojson(geojson, &ignored);
    if (!(*was_open = !shape))
        return shape;
    g_autoptr(cJSON) geometry = cJSON_ParseWithLength(geojson.bytes, geojson.length);
    close_geometry(geometry);
    if ((shape = shape_from_geojson(geometry, error)))
        drop_second_closings(shape);
    return shape;
}

/* An edge of over 180 degrees would be taken for a mistake, so it gets a position in its middle. */
static void halve_long_edges(struct shape *shape) {
    for (size_t i = 0; i < shape->part_count; i++)
        halve_long_edges(&shape->parts[i]);
    double width = shape->envelope.east - shape->envelope.west;
    if (shape->type != SHAPE_LINE || width <= 180 || width == 360)
        return;
    g_autofree struct position *corners = shape->positions;
    struct position *next = shape->positions = g_new(struct position, 2 * shape->position_count);
    for (size_t i = 0; i < shape->position_count; i++) {
        if (i > 0 && corners[i].lon != corners[i - 1].lon)
            *next++ = (struct position){shape->envelope.west + width / 2, corners[i].lat};
        *next++ = corners[i];
    }
    shape->position_count = (size_t)(next - shape->positions);
}

struct shape *geometry_of_box(const double degrees[4], struct error *error) {
    struct position corners[] = {{degrees[0], degrees[1]}, {degrees[2], degrees[3]}};
    if (!shape_check_degrees(&(struct shape){.position_count = 2, .positions = corners}, error))
        return NULL;
    if (degrees[1] > degrees[3]) {
        error_set(error, ERROR_INPUT, "a box is west, south, east, north, but %g is north of %g",
                  degrees[1], degrees[3]);
        return NULL;
    }
    for (int i = 0; i < 2 && degrees[0] > degrees[2]; i++)
        corners[i].lon = remainder(corners[i].lon, 360);
    struct shape *box = shape_from_box(corners[0].lon, degrees[1], corners[1].lon, degrees[3]);
    halve_long_edges(box);
    return box;
}

bool geometry_check_system(struct text name, struct error *error) {
    /* CRS84 and WGS84, then the EPSG's codes for it and for the continents' own datums. */
    static const char *const fitting[] = {"84",   "83",   "4326", "4979", "4269", "6318",
                                          "4617", "4258", "4171", "4283", "7844", "4167",
                                          "4674", "4612", "6668", "4490", NULL};
    bool has_number = false;
    for (size_t at = 0, digits; at < name.length; at += digits + 1) {
        char number[8] = "";
        for (digits = 0; at + digits < name.length && g_ascii_isdigit(name.bytes[at + digits]);)
            digits++;
        memcpy(number, name.bytes + at, MIN(digits, sizeof number - 1));
        if (g_strv_contains(fitting, number))
            return true;
        has_number |= digits > 0 && strcmp(number, "0") != 0;
    }
    return !has_number ||
           error_set(error, ERROR_INPUT,
                     "the coordinates are not in WGS84's longitude and latitude; convert them to "
                     "EPSG:4326 from %.*s",
                     (int)MIN(name.length, 120), name.bytes);
}
