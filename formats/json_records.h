/* Turns JSON values into records. An object may be a plain report, a GeoJSON feature or an
 * aircraft; an array is a row of OpenSky's states or of a trace. */
#pragma once

#include "formats/json_members.h"

/* Keys that mean something. */
enum json_key {
    KEY_OTHER,
    KEY_TYPE,
    KEY_GEOMETRY,
    KEY_PROPERTIES,
    KEY_COORDINATES,
    KEY_ID,
    KEY_LON,
    KEY_LAT,
    KEY_HEX,
    KEY_NOW,
    KEY_SEEN_POS,
    KEY_FLIGHT,
    KEY_FEATURE_ID,
    KEY_SEEN,
    KEY_T,
    KEY_GEOM,
    KEY_GEOMETRIES,
    KEY_BBOX,
    KEY_CENTER,
    KEY_RADIUS,
    KEY_LEAFLET_RADIUS,
    KEY_RADIUS_UNITS,
    KEY_CRS,
    KEY_COUNT,
};

/* What the elements of an array are, going by the object around it. */
enum json_list {
    LIST_OBJECTS,
    LIST_STATES,
    LIST_TRACE,
};

/* What that object says of them all. The first four are fields of a trace. */
enum json_fact {
    FACT_ICAO,
    FACT_REGISTRATION,
    FACT_TYPE,
    FACT_FLIGHT,
    FACT_TIME,
};

/* An object that has been read, and where its keys are. An absent one is at `members.count`. */
struct json_object {
    struct json_members members;
    uint16_t places[KEY_COUNT];
};

struct json_records {
    struct intake *intake;
    struct json_scan scan;
    GString *unescaped;
    GString *made_geometry;      /* For one that is not written as GeoJSON has it. */
    struct error foreign_system; /* Of the document's `crs`, if it is not longitude and latitude. */
    struct field_name *keys[KEY_COUNT];
    struct json_object object, properties, geometry;
    bool is_plain;   /* The layout is that of the last object's own names. */
    bool is_scratch; /* The text is a copy, in which nested values are to be compacted. */

    struct layout layout;
    enum layout_source layout_source;
    size_t layout_count; /* Zero if there is no layout. */
    struct field_name *layout_names[LAYOUT_MEMBERS];

    enum json_list list, laid_out_list;
    int64_t list_time_ms;
    struct remark facts[FACT_TIME];
};

void json_records_init(struct json_records *records, struct intake *intake);
void json_records_destroy(struct json_records *records);

/* Before reading from a text of that length. */
static inline void json_records_make_room(struct json_records *records, size_t text_bytes) {
    /* A nested value may be scanned twice. */
    buffer_reserve(records->unescaped, 2 * text_bytes + 8);
}

/* Hands in the object that json_members_read() has just put in `object`. */
void json_records_take_object(struct json_records *records, struct text record);
/* After an object that could not be read. */
void json_records_tidy(struct json_records *records);

/* What follows is in a list of this kind, of which nothing is known yet. */
void json_records_start_list(struct json_records *records, enum json_list list);
void json_records_note_fact(struct json_records *records, enum json_fact fact,
                            const struct value *value);
/* Hands in an array of a list that is not of objects. */
void json_records_take_row(struct json_records *records, struct text array, struct text record);

/* For the dialects: */

static inline struct value *json_object_value(struct json_object *object, enum json_key key) {
    return &object->members.values[object->places[key]];
}

static inline bool json_object_has(const struct json_object *object, enum json_key key) {
    return object->places[key] < object->members.count;
}

void json_object_find_keys(struct json_object *object);

/* Makes `layout` that of these names, or rejects the record. */
bool json_records_lay_out(struct json_records *records, struct field_name *const *names,
                          size_t count, enum layout_source source, struct text record);
void json_records_hand_in(struct json_records *records, struct value *values, struct text record);

void json_records_take_feature(struct json_records *records, struct text record);
/* A geometry, a box or a circle with no feature round it. False if the object is not one. */
bool json_records_take_bare_geometry(struct json_records *records, struct text record);
/* A shape as Updraft writes it, with a null position. False if the object is not one. */
bool json_records_take_own_shape(struct json_records *records, struct text record);
void json_records_take_aircraft(struct json_records *records, struct text record);
