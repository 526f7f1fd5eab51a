/* OpenStreetMap's XML, also as JOSM saves it and Overpass answers. */
#include "formats/format.h"
#include "formats/osm.h"
#include "formats/xml_stream.h"

struct osm_xml_reader {
    struct xml_stream xml;
    struct osm *osm;
    GString *key, *value;

    bool is_in_object, is_deleted;
    enum osm_kind kind;
    int64_t id;
    struct point point;

    bool is_in_member; /* That is a way. */
    int64_t member, next_made_id;
    size_t member_nodes;
};

struct attributes {
    const xmlChar **list;
    int count;
};

static bool recognise_osm(struct text head) {
    head = text_trim(text_after(head, byte_order_mark_bytes(head)));
    return text_starts_with(head, "<") && memmem(head.bytes, MIN(head.length, 1024), "<osm", 4);
}

static struct text attribute(struct attributes attributes, const char *name) {
    return xml_attribute(attributes.list, attributes.count, name);
}

static bool attribute_is(struct attributes attributes, const char *name, const char *value) {
    return text_equal(attribute(attributes, name), text_of(value));
}

static bool read_number(struct attributes attributes, const char *name, unsigned places,
                        int64_t *number) {
    char padded[64 + READER_PADDING] = "";
    struct text text = attribute(attributes, name);
    if (text.length == 0 || text.length >= 64)
        return false;
    struct value value =
        value_text((struct text){memcpy(padded, text.bytes, text.length), text.length});
    return value_rescale(&value, places, number);
}

static struct point read_point(struct attributes attributes) {
    int64_t lon_e7, lat_e7;
    return read_number(attributes, "lon", DEGREE_PLACES, &lon_e7) &&
                   read_number(attributes, "lat", DEGREE_PLACES, &lat_e7) &&
                   coordinates_are_valid(lon_e7, lat_e7)
               ? (struct point){(int32_t)lon_e7, (int32_t)lat_e7}
               : POINT_NONE;
}

static struct text unescaped(GString *buffer, struct text text) {
    g_string_truncate(buffer, 0);
    while (text.length > 0) {
        g_string_append_c(buffer, *text.bytes);
        text = text_after(text, text_starts_with(text, "&#38;") ? strlen("&#38;") : 1);
    }
    return buffer_text(buffer);
}

static void start_object(struct osm_xml_reader *reader, enum osm_kind kind,
                         struct attributes attributes) {
    osm_forget_object(reader->osm);
    reader->kind = kind;
    reader->is_in_member = false;
    reader->point = read_point(attributes);
    reader->is_deleted = attribute_is(attributes, "action", "delete") ||
                         attribute_is(attributes, "visible", "false");
    if (!(reader->is_in_object = read_number(attributes, "id", 0, &reader->id)))
        intake_reject(reader->xml.intake, LOSS_BAD_ID, reader->xml.line, "an object has no id");
}

/* Overpass may put a node's position here, and within a relation leaves out its id. */
static void add_node(struct osm_xml_reader *reader, struct attributes attributes) {
    int64_t id;
    if (!read_number(attributes, "ref", 0, &id))
        id = reader->next_made_id++;
    osm_note_node(reader->osm, id, read_point(attributes));
    osm_add_part(reader->osm, id);
    reader->member_nodes++;
}

static void start_part(struct osm_xml_reader *reader, const xmlChar *name,
                       struct attributes attributes) {
    if (is_named(name, "tag")) {
        osm_add_tag(reader->osm, unescaped(reader->key, attribute(attributes, "k")),
                    unescaped(reader->value, attribute(attributes, "v")));
    } else if (is_named(name, "nd") && (reader->kind == OSM_WAY || reader->is_in_member)) {
        add_node(reader, attributes);
    } else if (is_named(name, "member") && reader->kind == OSM_RELATION) {
        reader->member_nodes = 0;
        reader->is_in_member = attribute_is(attributes, "type", "way") &&
                               read_number(attributes, "ref", 0, &reader->member);
    }
}

static void start_element(void *context, const xmlChar *name, const xmlChar *prefix,
                          const xmlChar *uri, int namespace_count, const xmlChar **namespaces,
                          int attribute_count, int defaulted_count, const xmlChar **list) {
    struct osm_xml_reader *reader = context;
    struct attributes attributes = {list, attribute_count};
    (void)prefix, (void)uri, (void)namespace_count, (void)namespaces, (void)defaulted_count;
    if (++reader->xml.depth == 1)
        xml_stream_expect_root(&reader->xml, name, "osm", "an OpenStreetMap extract");
    for (enum osm_kind kind = 0; kind <= OSM_RELATION && reader->xml.depth == 2; kind++)
        if (is_named(name, osm_kind_names[kind]))
            start_object(reader, kind, attributes);
    if (reader->is_in_object && reader->xml.depth > 2)
        start_part(reader, name, attributes);
}

static void end_element(void *context, const xmlChar *name, const xmlChar *prefix,
                        const xmlChar *uri) {
    struct osm_xml_reader *reader = context;
    (void)name, (void)prefix, (void)uri;
    int depth = reader->xml.depth--;
    if (!reader->is_in_object || depth > 3)
        return;
    if (reader->is_in_member && reader->member_nodes > 0)
        osm_fold_way(reader->osm, reader->member, reader->member_nodes);
    else if (reader->is_in_member)
        osm_add_part(reader->osm, reader->member);
    reader->is_in_member = false;
    if ((reader->is_in_object = depth == 3))
        return;
    if (reader->is_deleted)
        intake_pass_over(reader->xml.intake, LOSS_NOT_A_REPORT);
    else
        osm_end_object(reader->osm, reader->kind, reader->id, reader->point, reader->xml.line);
}

static void start_document(void *context) {
    ((struct osm_xml_reader *)context)->is_in_object = false;
}

static void *open_osm(struct intake *intake, struct text head, size_t *header_bytes,
                      struct error *error) {
    (void)head, (void)error;
    struct osm_xml_reader *reader = g_new(struct osm_xml_reader, 1);
    *reader = (struct osm_xml_reader){{intake, start_element, end_element, NULL, start_document},
                                      osm_new(intake),
                                      g_string_new(NULL),
                                      g_string_new(NULL),
                                      .next_made_id = INT64_MIN};
    *header_bytes = 0;
    return reader;
}

static void finish_osm(void *state, struct text end) {
    struct osm_xml_reader *reader = state;
    xml_stream_finish(reader, end);
    osm_finish(reader->osm, end);
}

static void salvage_osm(void *state, struct text end) {
    osm_finish(((struct osm_xml_reader *)state)->osm, end);
}

static void close_osm(void *state) {
    struct osm_xml_reader *reader = state;
    xml_stream_destroy(&reader->xml);
    osm_free(reader->osm);
    g_string_free(reader->key, TRUE);
    g_string_free(reader->value, TRUE);
    g_free(reader);
}

const struct format osm_format = {
    .name = "osm",
    .extensions = (const char *[]){"osm", NULL},
    .framing = FRAMING_DOCUMENT,
    .record_limit_bytes = LIMIT_DOCUMENT_PART_BYTES,
    .recognise = recognise_osm,
    .open = open_osm,
    .frame = xml_stream_frame,
    .read = xml_stream_read,
    .finish = finish_osm,
    .salvage = salvage_osm,
    .close = close_osm,
};
