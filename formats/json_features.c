/* GeoJSON features. */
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

void json_records_take_feature(struct json_records *records, struct text record) {
    struct intake *intake = records->intake;
    struct json_members *members = &records->properties.members;
    struct json_object *geometry = inner_object(records, KEY_GEOMETRY, &records->geometry);
    struct value whole = *json_object_value(&records->object, KEY_GEOMETRY), position[2];
    size_t numbers = geometry ? read_point(records, geometry, position) : 0;
    bool is_point = numbers >= 2;
    if (!find_properties(records)) {
        intake_reject(intake, LOSS_MALFORMED, record,
                      "the properties are not an object of at most %d fields", LIMIT_FIELDS);
        return;
    }
    if (!is_point && !value_is_missing(&whole) && !(geometry && is_shape(geometry))) {
        intake_reject(intake, LOSS_BAD_POSITION, record, "\"%.*s\" is not a GeoJSON geometry",
                      TEXT_QUOTE(whole.text));
        return;
    }
    size_t count = members->count;
    if (geometry)
        drop_repeated_position(&records->properties, is_point ? position : NULL);
    add_feature_id(records, &count);
    for (int i = 0;
         i < 2 && (is_point || (!geometry && !json_object_has(&records->properties, KEY_LON))); i++)
        add_member(members, &count, &intake->core_names[ROLE_LON + i],
                   is_point ? position[i] : (struct value){VALUE_NULL});
    add_member(members, &count, &intake->geometry_name,
               geometry ? whole : (struct value){VALUE_ABSENT});
    if (!json_records_lay_out(records, members->names, count,
                              geometry && !is_point ? LAYOUT_SHAPE : LAYOUT_FEATURE, record))
        return;
    size_t time = records->layout.role_members[ROLE_TIME];
    bool is_timed = time < count && !value_is_missing(&members->values[time]);
    if (numbers == 2 && (is_timed || !(is_rounded(&position[0]) || is_rounded(&position[1]))))
        members->values[count - 1].tag = VALUE_ABSENT;
    json_records_hand_in(records, members->values, record);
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
