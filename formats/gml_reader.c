/* Geometries are built as GeoJSON, which geo/shape.c checks and reads. */
#include "formats/document.h"
#include "formats/gml.h"

/* What an element inherits. */
struct frame {
    enum crs crs;
    size_t dimensions;
};

struct kind {
    const char *element, *type;
    unsigned depth; /* Of the arrays round its positions. */
};

static const struct kind kinds[] = {
    {"Point", "Point", 0},
    {"LineString", "LineString", 1},
    {"LinearRing", "LineString", 1},
    {"Curve", "LineString", 1},
    {"Polygon", "Polygon", 2},
    {"Surface", "MultiPolygon", 3},
    {"MultiPoint", "MultiPoint", 1},
    {"MultiLineString", "MultiLineString", 2},
    {"MultiCurve", "MultiLineString", 2},
    {"MultiPolygon", "MultiPolygon", 3},
    {"MultiSurface", "MultiPolygon", 3},
    {"MultiGeometry", "GeometryCollection", 0},
    {"Envelope", NULL, 1},
    {"Box", NULL, 1},
};

static const struct kind *kind_of(const xmlNode *element) {
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (xml_is(element, kinds[i].element))
            return &kinds[i];
    return NULL;
}

bool gml_is_geometry(const xmlNode *element) {
    return kind_of(element) != NULL;
}

static bool is_among(const xmlNode *element, const char *const *names) {
    while (*names && !xml_is(element, *names))
        names++;
    return *names != NULL;
}

#define IS_AMONG(element, ...) is_among(element, (const char *const[]){__VA_ARGS__, NULL})

static bool enter(struct frame *frame, const xmlNode *element, struct error *error) {
    const char *system = xml_attribute_of(element, "srsName");
    const char *dimensions = xml_attribute_of(element, "srsDimension");
    if (dimensions && strcmp(dimensions, "2") != 0 && strcmp(dimensions, "3") != 0)
        return error_set(error, ERROR_CONFIG, "srsDimension must be 2 or 3");
    frame->dimensions = dimensions ? (size_t)(*dimensions - '0') : frame->dimensions;
    return !system || !*system || crs_parse(system, &frame->crs, error);
}

/* GML 2's coordinates may name their own separators, and show a height only by a third number. */
static char *numbers_in(const xmlNode *element, struct frame *frame) {
    char *text = g_strstrip(xml_text_of(element));
    const char *comma = xml_attribute_of(element, "cs"), *space = xml_attribute_of(element, "ts");
    const char *point = xml_attribute_of(element, "decimal");
    if (!xml_is(element, "coordinates"))
        return text;
    for (char *at = text; *at; at++)
        *at = (char)(point && *at == *point   ? '.'
                     : comma && *at == *comma ? ','
                     : space && *at == *space ? ' '
                                              : *at);
    frame->dimensions = text_count((struct text){text, strcspn(text, " \t\r\n")}, ',') == 2 ? 3 : 2;
    return g_strdelimit(text, ",", ' ');
}

static bool read_positions(cJSON *into, const xmlNode *element, struct frame frame,
                           struct error *error) {
    g_autofree char *text = numbers_in(element, &frame);
    for (char *at = text, *end; *at;) {
        double numbers[3] = {0};
        for (size_t i = 0; i < frame.dimensions; i++, at = end) {
            numbers[i] = g_ascii_strtod(at, &end);
            if (end == at || !isfinite(numbers[i]) || (*end && !g_ascii_isspace(*end)))
                return error_set(error, ERROR_CONFIG, "%s must hold %zu numbers for each position",
                                 (const char *)element->name, frame.dimensions);
        }
        struct position position = crs_to_position(frame.crs, numbers);
        cJSON_AddItemToArray(into,
                             cJSON_CreateDoubleArray((double[]){position.lon, position.lat}, 2));
    }
    return true;
}

static cJSON *add_array(cJSON *into) {
    cJSON *array = cJSON_CreateArray();
    cJSON_AddItemToArray(into, array);
    return array;
}

/* Adds what the element holds to an array whose positions lie `depth` arrays deep. */
static bool read_coordinates(cJSON *into, unsigned depth, xmlNode *element, struct frame frame,
                             struct error *error) {
    EACH_ELEMENT (child, element) {
        struct frame inner = frame;
        if (!enter(&inner, child, error))
            return false;
        bool is_read;
        if (depth == 1 &&
            IS_AMONG(child, "pos", "posList", "coordinates", "lowerCorner", "upperCorner"))
            is_read = read_positions(into, child, inner, error);
        else if ((depth == 2 && IS_AMONG(child, "LineString", "LinearRing", "Curve")) ||
                 (depth == 3 && IS_AMONG(child, "Polygon", "PolygonPatch")))
            is_read = read_coordinates(add_array(into), depth - 1, child, inner, error);
        else if (IS_AMONG(child, "exterior", "interior", "outerBoundaryIs", "innerBoundaryIs",
                          "Point", "pointMember", "pointMembers", "lineStringMember", "curveMember",
                          "curveMembers", "segments", "LineStringSegment", "polygonMember",
                          "surfaceMember", "surfaceMembers", "Surface", "patches") &&
                 xmlFirstElementChild(child))
            is_read = read_coordinates(into, depth, child, inner, error);
        else
            is_read = error_set(error, ERROR_CONFIG, "%.40s is empty, or not supported in %.40s",
                                (const char *)child->name, (const char *)element->name);
        if (!is_read)
            return false;
    }
    return true;
}

static bool read_geometry(cJSON *geometry, xmlNode *element, struct frame frame,
                          struct error *error) {
    const struct kind *kind = kind_of(element);
    if (!kind || !kind->type)
        return error_set(error, ERROR_CONFIG, "%.40s is not supported in a collection",
                         (const char *)element->name);
    if (!enter(&frame, element, error))
        return false;
    cJSON_AddStringToObject(geometry, "type", kind->type);
    if (xml_is(element, "MultiGeometry")) {
        cJSON *parts = cJSON_AddArrayToObject(geometry, "geometries");
        EACH_ELEMENT (member, element) {
            if (!xmlFirstElementChild(member))
                return error_set(error, ERROR_CONFIG, "%.40s holds no geometry",
                                 (const char *)member->name);
            EACH_ELEMENT (child, member) {
                cJSON *part = cJSON_CreateObject();
                cJSON_AddItemToArray(parts, part);
                if (!read_geometry(part, child, frame, error))
                    return false;
            }
        }
        return true;
    }
    cJSON *coordinates = cJSON_AddArrayToObject(geometry, "coordinates");
    if (!read_coordinates(coordinates, MAX(kind->depth, 1), element, frame, error))
        return false;
    if (kind->depth > 0)
        return true;
    if (cJSON_GetArraySize(coordinates) != 1)
        return error_set(error, ERROR_CONFIG, "a point must have one position");
    return cJSON_ReplaceItemInObject(geometry, "coordinates",
                                     cJSON_DetachItemFromArray(coordinates, 0));
}

static struct shape *read_box(xmlNode *element, struct frame frame, struct error *error) {
    g_autoptr(cJSON) corners = cJSON_CreateArray();
    if (!enter(&frame, element, error) || !read_coordinates(corners, 1, element, frame, error))
        return NULL;
    if (cJSON_GetArraySize(corners) != 2) {
        error_set(error, ERROR_CONFIG, "a box must have two corners");
        return NULL;
    }
    const cJSON *lower = corners->child->child, *upper = corners->child->next->child;
    double west = lower->valuedouble, south = lower->next->valuedouble;
    double east = upper->valuedouble, north = upper->next->valuedouble;
    if (south > north) {
        error_set(error, ERROR_CONFIG, "the box's south is greater than its north");
        return NULL;
    }
    if (south > 90 || north < -90 || (west <= east && (west > 180 || east < -180)))
        return shape_parse_geojson(text_of("{\"type\":\"Point\",\"coordinates\":[]}"), error);
    return shape_from_box(CLAMP(west, -180, 180), MAX(south, -90), CLAMP(east, -180, 180),
                          MIN(north, 90));
}

struct shape *gml_read(xmlNode *element, enum crs crs, struct error *error) {
    struct frame frame = {crs, 2};
    if (IS_AMONG(element, "Envelope", "Box"))
        return read_box(element, frame, error);
    g_autoptr(cJSON) geometry = cJSON_CreateObject();
    return read_geometry(geometry, element, frame, error) ? shape_from_geojson(geometry, error)
                                                          : NULL;
}
