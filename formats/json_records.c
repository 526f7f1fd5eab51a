#include "formats/json_records.h"

enum {
    MOST_JOINT_BYTES = 1 << 20
};

static void learn_keys(struct json_records *records) {
    static const char *const texts[KEY_COUNT] = {
        NULL,         "type",   "geometry", "properties",   "coordinates", "id",
        "lon",        "lat",    "hex",      "now",          "seen_pos",    "flight",
        "feature_id", "seen",   "t",        GEOMETRY_FIELD, "geometries",  "bbox",
        "center",     "radius", "_mRadius", "radius_units", "crs"};
    for (enum json_key key = KEY_OTHER + 1; key < KEY_COUNT; key++) {
        records->keys[key] = intake_name(records->intake, text_of(texts[key]));
        records->keys[key]->mark = (uint8_t)key;
    }
    struct json_members *outer = &records->object.members;
    outer->nested[0].name = records->keys[KEY_PROPERTIES];
    outer->nested[0].members = &records->properties.members;
    outer->nested[1].name = records->keys[KEY_GEOMETRY];
    outer->nested[1].members = &records->geometry.members;
    outer->nested[2].name = records->keys[KEY_GEOM];
    outer->nested[2].members = &records->geometry.members;
}

#define EACH_MEMBERS(members, records)                                                             \
    for (struct json_members * all[] = {&(records)->object.members,                                \
                                        &(records)->properties.members,                            \
                                        &(records)->geometry.members, NULL},                       \
                               **next = all, *members;                                             \
         (members = *next); next++)

void json_records_init(struct json_records *records, struct intake *intake) {
    records->intake = intake;
    records->unescaped = g_string_new(NULL);
    records->made_geometry = g_string_new(NULL);
    EACH_MEMBERS (members, records)
        json_members_init(members, intake, &records->scan);
    learn_keys(records);
    json_records_start_list(records, LIST_OBJECTS);
}

void json_records_destroy(struct json_records *records) {
    EACH_MEMBERS (members, records)
        json_members_destroy(members);
    g_string_free(records->unescaped, TRUE);
    g_string_free(records->made_geometry, TRUE);
}

void json_records_tidy(struct json_records *records) {
    enum forgotten forgotten = intake_forget_names(
        records->intake, records->object.members.count + records->properties.members.count);
    EACH_MEMBERS (members, records)
        if (forgotten == FORGOT_NAMES ||
            members->joint_bytes > MOST_JOINT_BYTES + members->count * LIMIT_FIELD_NAME_BYTES)
            json_members_forget(members);
    if (forgotten == FORGOT_NAMES)
        learn_keys(records);
    if (forgotten != FORGOT_NOTHING) {
        records->layout_count = 0;
        records->laid_out_list = LIST_OBJECTS;
        records->is_plain = false;
    }
}

void json_records_start_list(struct json_records *records, enum json_list list) {
    records->list = list;
    records->list_time_ms = TIME_NONE;
    records->is_plain = false;
    records->foreign_system.kind = ERROR_NONE;
    memset(records->facts, 0, sizeof records->facts);
}

void json_object_find_keys(struct json_object *object) {
    struct json_members *members = &object->members;
    members->values[members->count] = (struct value){.text = {""}};
    if (!members->has_changed)
        return;
    members->has_changed = false;
    for (enum json_key key = 0; key < KEY_COUNT; key++)
        object->places[key] = (uint16_t)members->count;
    for (size_t i = 0; i < members->count; i++)
        object->places[members->names[i]->mark] = (uint16_t)i;
}

bool json_records_lay_out(struct json_records *records, struct field_name *const *names,
                          size_t count, enum layout_source source, struct text record) {
    size_t bytes = count * sizeof(void *);
    bool is_alike = count > 0 && count == records->layout_count && source == records->layout_source;
    if (is_alike && memcmp(names, records->layout_names, bytes) == 0)
        return true;
    struct layout *layout = &records->layout;
    bool fits = (is_alike && intake_reorder(records->intake, names, count, layout)) ||
                intake_layout(records->intake, names, count, source, layout);
    records->layout_count = fits ? count : 0;
    records->layout_source = source;
    records->laid_out_list = LIST_OBJECTS;
    memcpy(records->layout_names, names, bytes);
    if (!fits)
        intake_reject(records->intake, layout->loss, record, "%s", layout->problem.message);
    return fits;
}

void json_records_hand_in(struct json_records *records, struct value *values, struct text record) {
    const struct layout *layout = &records->layout;
    for (size_t i = 0; records->is_scratch && i < layout->field_count; i++) {
        struct value *value = &values[layout->fields[i].member];
        if (value->tag == VALUE_JSON)
            value->text = json_compact((char *)value->text.bytes, value->text.length);
    }
    intake_record(records->intake, layout, values, record);
}

static bool take_as_it_is(struct json_records *records, struct text record) {
    struct json_members *members = &records->object.members;
    bool fits = json_records_lay_out(records, members->names, members->count, LAYOUT_TYPED, record);
    if (fits)
        json_records_hand_in(records, members->values, record);
    return fits;
}

void json_records_take_object(struct json_records *records, struct text record) {
    struct json_object *object = &records->object;
    json_object_find_keys(object);
    const struct value *type = json_object_value(object, KEY_TYPE);
    bool may_be_feature =
        json_object_has(object, KEY_GEOMETRY) || json_object_has(object, KEY_BBOX);
    records->is_plain = false;
    if (intake_is_plain(records->intake)) {
        records->is_plain = take_as_it_is(records, record);
    } else if (may_be_feature && type->tag == VALUE_TEXT &&
               text_equal(type->text, text_of("Feature"))) {
        json_records_take_feature(records, record);
    } else if (json_object_has(object, KEY_HEX) &&
               (json_object_has(object, KEY_NOW) || json_object_has(object, KEY_SEEN) ||
                json_object_has(object, KEY_SEEN_POS) || records->list_time_ms != TIME_NONE)) {
        json_records_take_aircraft(records, record);
    } else if (!json_records_take_own_shape(records, record) &&
               !json_records_take_bare_geometry(records, record) &&
               take_as_it_is(records, record)) {
        records->is_plain = !may_be_feature && !json_object_has(object, KEY_GEOM);
    }
    json_records_tidy(records);
}
