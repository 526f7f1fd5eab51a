/* GeoJSON features. */
#include "formats/geometry.h"
#include "formats/json_figures.h"
#include "formats/json_records.h"

/* The members of the feature's object under that key, or NULL. */
static struct json_object *inner_object(struct json_records *records, enum json_key key,
                                        struct json_object *inner) {
    const struct value *value = json_object_value(&records->object, key);
    if (value->tag != VALUE_JSON || value->text.bytes != inner->members.object)
        return NULL;
    json_object_find_keys(inner);
    return inner;
}

static void add_member(struct json_members *members, size_t *count, struct field_name *name,
                       struct value value) {
    members->names[*count] = name;
    members->values[(*count)++] = value;
}

static bool are_equal_coordinates(const struct value *a, const struct value *b) {
    int64_t a_e7, b_e7;
    return value_rescale(a, DEGREE_PLACES, &a_e7) && value_rescale(b, DEGREE_PLACES, &b_e7) &&
           a_e7 == b_e7;
}

static bool is_rounded(const struct value *coordinate) {
    return coordinate->tag - VALUE_DECIMAL > DEGREE_PLACES;
}

/* Properties that only repeat the position, as Updraft's own do, are left out. */
static void drop_repeated_position(struct json_object *properties, const struct value *position) {
    for (enum json_key key = KEY_LON; key <= KEY_LAT; key++) {
        struct value *value = json_object_value(properties, key);
        if (position ? are_equal_coordinates(value, &position[key - KEY_LON])
                     : value->tag == VALUE_NULL)
            value->tag = VALUE_ABSENT;
    }
}

static void add_feature_id(struct json_records *records, size_t *count) {
    struct json_object *properties = &records->properties;
    const struct value *own = json_object_value(&records->object, KEY_ID),
                       *property = json_object_value(properties, KEY_ID);
    bool is_taken = json_object_has(properties, KEY_ID);
    if (!value_is_missing(own) && !(is_taken && (text_equal(own->text, property->text) ||
                                                 json_object_has(properties, KEY_FEATURE_ID))))
        add_member(&properties->members, count, records->keys[is_taken ? KEY_FEATURE_ID : KEY_ID],
                   *own);
}

static bool is_one_of(const struct value *type, const char *const *names) {
    for (; type->tag == VALUE_TEXT && *names; names++)
        if (text_equal(type->text, text_of(*names)))
            return true;
    return false;
}

static bool is_shape(struct json_object *geometry) {
    const struct value *type = json_object_value(geometry, KEY_TYPE);
    return is_one_of(type, (const char *[]){"GeometryCollection", NULL}) ||
           (json_object_value(geometry, KEY_COORDINATES)->tag == VALUE_JSON &&
            is_one_of(type, (const char *[]){"LineString", "Polygon", "MultiPoint",
                                             "MultiLineString", "MultiPolygon", NULL}));
}

/* Returns how many numbers a point has, of which `position` gets two; 0 for any other geometry. */
static size_t read_point(struct json_records *records, struct json_object *geometry,
                         struct value *position) {
    const struct value *coordinates = json_object_value(geometry, KEY_COORDINATES);
    if (!is_one_of(json_object_value(geometry, KEY_TYPE), (const char *[]){"Point", NULL}) ||
        coordinates->tag != VALUE_JSON || *coordinates->text.bytes != '[')
        return 0;
    return json_scan_elements(&records->scan, coordinates->text, position, 2);
}

static bool find_properties(struct json_records *records) {
    const struct value *given = json_object_value(&records->object, KEY_PROPERTIES);
    if (inner_object(records, KEY_PROPERTIES, &records->properties))
        return true;
    static const char none[16 + 2] = "{}";
    json_members_read(&records->properties.members, none);
    json_object_find_keys(&records->properties);
    /* PHP writes an empty object as a list. */
    return value_is_missing(given) || text_equal(given->text, text_of("[]"));
}

/* A feature while it is being read. Its properties are the records'. */
struct feature {
    struct value geometry; /* As GeoJSON, or absent. */
    size_t numbers;        /* If it is a point. */
    struct value position[2];
    struct value radius; /* Absent unless the properties are to gain it. */
    struct error problem;
};

static bool is_circle(struct json_object *geometry) {
    return is_one_of(json_object_value(geometry, KEY_TYPE),
                     (const char *[]){"Circle", "circle", NULL});
}

/* It is followed by what a scan of it needs. */
static struct value made_geometry(struct json_records *records) {
    GString *made = records->made_geometry;
    memset(buffer_reserve(made, 32), '\n', 32);
    return (struct value){VALUE_JSON, .text = buffer_text(made)};
}

/* So that compacting it does not move the digits of a position that was read from it. */
static struct value copy_geometry(struct json_records *records, struct text geometry) {
    if (geometry.bytes != records->made_geometry->str)
        buffer_append(g_string_truncate(records->made_geometry, 0), geometry);
    return made_geometry(records);
}

static bool read_box(struct json_records *records, struct json_object *holder,
                     struct feature *feature) {
    if (!json_box_write(g_string_truncate(records->made_geometry, 0),
                        json_object_value(holder, KEY_BBOX)->text, &feature->problem))
        return false;
    feature->geometry = made_geometry(records);
    return true;
}

static bool read_circle(struct json_records *records, struct json_object *circle,
                        struct feature *feature) {
    enum json_key key = json_object_has(circle, KEY_CENTER) ? KEY_CENTER : KEY_COORDINATES;
    if (!json_centre_write(g_string_truncate(records->made_geometry, 0),
                           json_object_value(circle, key)->text, &feature->problem))
        return false;
    feature->geometry = made_geometry(records);
    struct text point = feature->geometry.text;
    feature->numbers = json_scan_elements(
        &records->scan, text_between(strchr(point.bytes, '['), text_end(point) - 1),
        feature->position, 2);
    return true;
}

/* The geometry's own radius, or Leaflet's, becomes the property. */
static bool read_radius(struct json_records *records, struct json_object *geometry,
                        struct feature *feature) {
    struct json_object *properties = &records->properties,
                       *holder = json_object_has(geometry, KEY_RADIUS) ? geometry : properties;
    struct value *unit = json_object_value(properties, KEY_RADIUS_UNITS),
                 radius = *json_object_value(
                     holder, json_object_has(holder, KEY_RADIUS) ? KEY_RADIUS : KEY_LEAFLET_RADIUS);
    if (value_is_missing(&radius))
        return true;
    if (!json_radius_to_metres(&radius,
                               json_object_has(holder, KEY_RADIUS_UNITS)
                                   ? json_object_value(holder, KEY_RADIUS_UNITS)
                                   : unit,
                               &feature->problem))
        return false;
    static const char metres[1 + SHORT_TEXT_BYTES] = "m";
    if (unit->tag == VALUE_TEXT)
        *unit = value_text(text_of(metres));
    if (json_object_has(properties, KEY_RADIUS))
        *json_object_value(properties, KEY_RADIUS) = radius;
    else
        feature->radius = radius;
    return true;
}

static bool check_system(struct json_object *object, struct feature *feature) {
    return !json_object_has(object, KEY_CRS) ||
           geometry_check_system(json_object_value(object, KEY_CRS)->text, &feature->problem);
}

/* `geometry` has the members of the feature's, if that is an object. */
static bool read_geometry(struct json_records *records, struct json_object *geometry,
                          struct feature *feature) {
    bool wants_features = records->intake->reading.wants_features;
    if (records->foreign_system.kind)
        return error_set(&feature->problem, ERROR_INPUT, "%s", records->foreign_system.message);
    if (!check_system(&records->object, feature) || (geometry && !check_system(geometry, feature)))
        return false;
    if (value_is_missing(&feature->geometry))
        return value_is_missing(json_object_value(&records->object, KEY_BBOX)) ||
               (!wants_features && json_object_has(&records->properties, KEY_LON)) ||
               read_box(records, &records->object, feature);
    if (geometry && (feature->numbers = read_point(records, geometry, feature->position)) >= 2)
        return !wants_features || read_radius(records, geometry, feature);
    if (geometry && is_circle(geometry))
        return read_circle(records, geometry, feature) && read_radius(records, geometry, feature);
    if (geometry && !json_object_has(geometry, KEY_TYPE) && json_object_has(geometry, KEY_BBOX))
        return read_box(records, geometry, feature);
    return (geometry && is_shape(geometry)) ||
           error_set(&feature->problem, ERROR_INPUT, "\"%.*s\" is not a GeoJSON geometry",
                     TEXT_QUOTE(feature->geometry.text));
}

/* Whether the row's point says all that the geometry does. */
static bool is_just_a_point(const struct feature *feature, const struct layout *layout,
                            bool is_timed) {
    const struct value *position = feature->position;
    return feature->numbers == 2 &&
           (is_timed || !(is_rounded(&position[0]) || is_rounded(&position[1]))) &&
           (!layout->is_shape || point_read(&position[0], &position[1], &(struct point){0}));
}

static void hand_in(struct json_records *records, const struct feature *feature,
                    struct text record) {
    struct intake *intake = records->intake;
    struct json_members *members = &records->properties.members;
    size_t count = members->count;
    bool is_point = feature->numbers >= 2, has_geometry = !value_is_missing(&feature->geometry);
    bool lacks_position = !has_geometry && !json_object_has(&records->properties, KEY_LON);
    enum layout_source source = (has_geometry || lacks_position) && intake->reading.wants_features
                                    ? LAYOUT_TAGS
                                : has_geometry && !is_point ? LAYOUT_SHAPE
                                                            : LAYOUT_FEATURE;
    if (source == LAYOUT_TAGS) {
        add_member(members, &count, &intake->core_names[ROLE_ID],
                   *json_object_value(&records->object, KEY_ID));
    } else {
        if (has_geometry)
            drop_repeated_position(&records->properties, is_point ? feature->position : NULL);
        add_feature_id(records, &count);
    }
    for (int i = 0; i < 2 && (is_point || lacks_position); i++)
        add_member(members, &count, &intake->core_names[ROLE_LON + i],
                   is_point ? feature->position[i] : (struct value){VALUE_NULL});
    if (!value_is_missing(&feature->radius))
        add_member(members, &count, records->keys[KEY_RADIUS], feature->radius);
    add_member(members, &count, &intake->geometry_name,
               has_geometry ? feature->geometry : (struct value){VALUE_ABSENT});
    if (!json_records_lay_out(records, members->names, count, source, record))
        return;
    size_t time = records->layout.role_members[ROLE_TIME];
    if (is_just_a_point(feature, &records->layout,
                        time < count && !value_is_missing(&members->values[time])))
        members->values[count - 1].tag = VALUE_ABSENT;
    else if (is_point)
        members->values[count - 1] = copy_geometry(records, feature->geometry.text);
    json_records_hand_in(records, members->values, record);
}

static void take(struct json_records *records, struct json_object *geometry, struct value whole,
                 struct text record) {
    struct feature feature;
    feature.geometry = whole;
    feature.numbers = 0;
    feature.radius.tag = VALUE_ABSENT;
    if (read_geometry(records, geometry, &feature))
        hand_in(records, &feature, record);
    else
        intake_reject(records->intake, LOSS_BAD_POSITION, record, "%s", feature.problem.message);
}

void json_records_take_feature(struct json_records *records, struct text record) {
    if (find_properties(records))
        take(records, inner_object(records, KEY_GEOMETRY, &records->geometry),
             *json_object_value(&records->object, KEY_GEOMETRY), record);
    else
        intake_reject(records->intake, LOSS_MALFORMED, record,
                      "the properties are not an object of at most %d fields", LIMIT_FIELDS);
}

static bool is_bare_geometry(struct json_object *object) {
    const struct value *type = json_object_value(object, KEY_TYPE);
    bool fits =
        is_shape(object) || is_circle(object) ||
        (is_one_of(type, (const char *[]){"Point", NULL}) &&
         json_object_has(object, KEY_COORDINATES)) ||
        (type->tag == VALUE_ABSENT && json_object_value(object, KEY_BBOX)->tag == VALUE_JSON);
    for (size_t i = 0; i < object->members.count && fits; i++)
        fits = object->members.names[i]->claim.role != ROLE_LON;
    return fits;
}

/* With no properties, the members that say nothing of the geometry stand in for them. */
static void borrow_properties(struct json_records *records) {
    const unsigned own = 1u << KEY_TYPE | 1u << KEY_COORDINATES | 1u << KEY_GEOMETRIES |
                         1u << KEY_BBOX | 1u << KEY_CENTER | 1u << KEY_CRS | 1u << KEY_ID;
    const struct json_members *outer = &records->object.members;
    struct json_members *members = &records->properties.members;
    json_members_forget(members);
    members->count = 0;
    for (size_t i = 0; i < outer->count; i++)
        if (!(own >> outer->names[i]->mark & 1))
            add_member(members, &members->count, outer->names[i], outer->values[i]);
    json_object_find_keys(&records->properties);
}

bool json_records_take_bare_geometry(struct json_records *records, struct text record) {
    struct json_object *object = &records->object;
    if (!is_bare_geometry(object))
        return false;
    if (!inner_object(records, KEY_PROPERTIES, &records->properties))
        borrow_properties(records);
    enum json_key key = json_object_has(object, KEY_GEOMETRIES) ? KEY_GEOMETRIES : KEY_COORDINATES;
    const struct value *contents = json_object_value(object, key);
    GString *made = records->made_geometry;
    g_string_printf(
        made, "{\"type\":\"%.*s\",\"%s\":", TEXT_QUOTE(json_object_value(object, KEY_TYPE)->text),
        records->keys[key]->text);
    buffer_append(made, contents->tag == VALUE_JSON ? contents->text : text_of("null"));
    g_string_append_c(made, '}');
    take(records, object, made_geometry(records), record);
    return true;
}

bool json_records_take_own_shape(struct json_records *records, struct text record) {
    struct json_object *object = &records->object,
                       *geometry = inner_object(records, KEY_GEOM, &records->geometry);
    struct json_members *members = &object->members;
    if (!geometry || !is_shape(geometry) || json_object_value(object, KEY_LON)->tag != VALUE_NULL)
        return false;
    drop_repeated_position(object, NULL);
    members->names[object->places[KEY_GEOM]] = &records->intake->geometry_name;
    if (json_records_lay_out(records, members->names, members->count, LAYOUT_SHAPE, record))
        json_records_hand_in(records, members->values, record);
    return true;
}
