/* GPX: track points, or else waypoints and route points. */
#include "formats/format.h"
#include "formats/number_scan.h"
#include "formats/xml_stream.h"

struct gpx_reader {
    struct xml_stream xml;
    bool reads_tracks; /* Or else waypoints and route points. */
    bool has_reports, has_other_points;

    int point_depth, track_depth; /* Zero outside a point, and a track or route. */
    bool is_track_point, is_leaf;
    int64_t tracks, segments;
    GString *track, *text; /* The track's id, and the text of the innermost element. */

    size_t point_bytes, count, layout_count;
    bool has_too_many_fields, has_long_name;
    struct field_name *names[LIMIT_FIELDS], *layout_names[LIMIT_FIELDS];
    GString *texts[LIMIT_FIELDS]; /* Made when they are first needed. */
    struct layout layout;
};

/* Other XML counts too, so that its error says what it is. */
static bool recognise_gpx(struct text head) {
    head = text_trim(text_after(head, byte_order_mark_bytes(head)));
    return text_starts_with(head, "<?xml") || text_starts_with(head, "<!") ||
           text_starts_with(head, "<html") ||
           (text_starts_with(head, "<") && memmem(head.bytes, MIN(head.length, 32), "gpx", 3));
}

static void set_text(GString *buffer, struct text text) {
    buffer_append(g_string_truncate(buffer, 0), text);
    memset(buffer_reserve(buffer, 24), 0, 24);
}

/* Of two elements of one name, the first counts. */
static void add_field(struct gpx_reader *reader, const char *name, struct text text) {
    if (reader->has_too_many_fields || !text_is_utf8(text_of(name)))
        return;
    struct field_name *handle = intake_name(reader->xml.intake, text_of(name));
    reader->has_long_name |= !handle;
    for (size_t i = ROLE_END; i < reader->count; i++)
        handle = reader->names[i] == handle ? NULL : handle;
    if (!handle || (reader->has_too_many_fields = reader->count == LIMIT_FIELDS))
        return;
    if (!reader->texts[reader->count])
        reader->texts[reader->count] = g_string_new(NULL);
    reader->names[reader->count] = handle;
    set_text(reader->texts[reader->count++], text);
}

static void start_point(struct gpx_reader *reader, bool is_track_point, int attribute_count,
                        const xmlChar **attributes) {
    reader->point_depth = reader->xml.depth;
    reader->point_bytes = 0;
    reader->is_track_point = is_track_point;
    reader->has_too_many_fields = reader->has_long_name = false;
    if (intake_forget_names(reader->xml.intake, reader->count))
        reader->layout_count = 0;
    for (reader->count = 0; reader->count < ROLE_END; reader->count++)
        set_text(reader->texts[reader->count], text_of(""));
    set_text(reader->texts[ROLE_LON], xml_attribute(attributes, attribute_count, "lon"));
    set_text(reader->texts[ROLE_LAT], xml_attribute(attributes, attribute_count, "lat"));
    char number[DECIMAL_TEXT_BYTES];
    if (is_track_point)
        add_field(reader, "segment",
                  text_between(number, decimal_write(number, reader->segments, 0)));
}

static void end_point(struct gpx_reader *reader) {
    struct intake *intake = reader->xml.intake;
    reader->point_depth = 0;
    if (reader->is_track_point != reader->reads_tracks &&
        !intake->reading.options->wants_all_points) {
        reader->has_other_points = true;
        intake_pass_over(intake, LOSS_NOT_A_REPORT);
        return;
    }
    if (reader->is_track_point && reader->track->len == 0 && reader->texts[ROLE_TIME]->len > 0)
        g_string_printf(reader->track, "track %s", reader->texts[ROLE_TIME]->str);
    else if (reader->is_track_point && reader->track->len == 0)
        g_string_printf(reader->track, "track %" G_GINT64_FORMAT, reader->tracks);
    if (reader->is_track_point)
        set_text(reader->texts[ROLE_ID], buffer_text(reader->track));
    size_t name_bytes = reader->count * sizeof(void *);
    if (reader->count != reader->layout_count ||
        memcmp(reader->names, reader->layout_names, name_bytes) != 0) {
        memcpy(reader->layout_names, reader->names, name_bytes);
        reader->layout_count =
            intake_layout(intake, reader->names, reader->count, LAYOUT_UNTYPED, &reader->layout)
                ? reader->count
                : 0;
    }
    struct value values[LIMIT_FIELDS + 1];
    bool is_utf8 = true;
    for (size_t i = 0; i < reader->count; i++) {
        value_from_untyped(buffer_text(reader->texts[i]), '.', &values[i]);
        is_utf8 &= values[i].tag != VALUE_TEXT || text_is_utf8(values[i].text);
    }
    reader->has_reports = true;
    if (reader->point_bytes > LIMIT_RECORD_BYTES)
        intake_reject(intake, LOSS_TOO_LONG, reader->xml.line, "the record is longer than 1 MiB");
    else if (reader->has_long_name)
        intake_reject(intake, LOSS_TOO_LONG, reader->xml.line,
                      "an element's name is longer than %d bytes", LIMIT_FIELD_NAME_BYTES);
    else if (reader->has_too_many_fields)
        intake_reject(intake, LOSS_TOO_MANY_FIELDS, reader->xml.line, "more than %d fields",
                      LIMIT_FIELDS);
    else if (!is_utf8)
        intake_reject(intake, LOSS_NOT_UTF8, reader->xml.line,
                      "the text is not UTF-8; name its encoding with --encoding");
    else if (reader->layout_count == 0)
        intake_reject(intake, reader->layout.loss, reader->xml.line, "%s",
                      reader->layout.problem.message);
    else
        intake_record(intake, &reader->layout, values, reader->xml.line);
}

static void start_element(void *context, const xmlChar *name, const xmlChar *prefix,
                          const xmlChar *uri, int namespace_count, const xmlChar **namespaces,
                          int attribute_count, int defaulted_count, const xmlChar **attributes) {
    struct gpx_reader *reader = context;
    (void)prefix, (void)uri, (void)namespace_count, (void)namespaces, (void)defaulted_count;
    reader->xml.depth++;
    reader->is_leaf = true;
    g_string_truncate(reader->text, 0);
    if (reader->xml.depth == 1)
        xml_stream_expect_root(&reader->xml, name, "gpx", "GPX");
    bool is_track_point = is_named(name, "trkpt");
    if (is_track_point || is_named(name, "wpt") || is_named(name, "rtept")) {
        /* One that lacks its end tag still counts. */
        if (reader->point_depth)
            end_point(reader);
        start_point(reader, is_track_point, attribute_count, attributes);
    } else if (is_named(name, "trk")) {
        reader->track_depth = reader->xml.depth;
        reader->tracks++;
        reader->segments = 0;
        g_string_truncate(reader->track, 0);
    } else {
        reader->segments += is_named(name, "trkseg");
    }
}

static void end_element(void *context, const xmlChar *name, const xmlChar *prefix,
                        const xmlChar *uri) {
    struct gpx_reader *reader = context;
    struct text text = text_trim(buffer_text(reader->text));
    (void)prefix, (void)uri;
    if (reader->xml.depth == reader->point_depth)
        end_point(reader);
    else if (reader->point_depth && reader->xml.depth == reader->point_depth + 1 &&
             is_named(name, "time"))
        set_text(reader->texts[ROLE_TIME], text);
    else if (reader->point_depth && reader->is_leaf && text.length > 0)
        add_field(reader, (const char *)name, text);
    else if (reader->track_depth && reader->xml.depth == reader->track_depth + 1 &&
             is_named(name, "name") && text.length <= LIMIT_ID_BYTES)
        set_text(reader->track, text);
    reader->track_depth = reader->xml.depth == reader->track_depth ? 0 : reader->track_depth;
    reader->is_leaf = false;
    reader->xml.depth--;
}

static void add_characters(void *context, const xmlChar *characters, int length) {
    struct gpx_reader *reader = context;
    reader->point_bytes += (size_t)length;
    if (reader->is_leaf &&
        MAX(reader->text->len, reader->point_depth ? reader->point_bytes : 0) <= LIMIT_RECORD_BYTES)
        buffer_append(reader->text, (struct text){(const char *)characters, (size_t)length});
}

static void start_document(void *context) {
    struct gpx_reader *reader = context;
    reader->point_depth = reader->track_depth = 0;
}

static void *open_reader(struct intake *intake, bool reads_tracks, size_t *header_bytes) {
    struct gpx_reader *reader = g_new(struct gpx_reader, 1);
    *reader = (struct gpx_reader){
        .xml = {intake, start_element, end_element, add_characters, start_document},
        .reads_tracks = reads_tracks,
        .track = g_string_new(NULL),
        .text = g_string_new(NULL)};
    for (enum role role = 0; role < ROLE_END; role++) {
        reader->names[role] = &intake->core_names[role];
        reader->texts[role] = g_string_new(NULL);
    }
    *header_bytes = 0;
    return reader;
}

static void *open_tracks(struct intake *intake, struct text head, size_t *header_bytes,
                         struct error *error) {
    (void)head, (void)error;
    return open_reader(intake, true, header_bytes);
}

static void *open_points(struct intake *intake, struct text head, size_t *header_bytes,
                         struct error *error) {
    (void)head, (void)error;
    return open_reader(intake, false, header_bytes);
}

static void finish_gpx(void *state, struct text end) {
    struct gpx_reader *reader = state;
    xml_stream_finish(reader, end);
    if (reader->reads_tracks && reader->has_other_points && !reader->has_reports)
        intake_reject(
            reader->xml.intake, LOSS_NO_POSITION, end,
            "it has only waypoints or routes; pass --input-format gpx-points to read those");
}

static void close_gpx(void *state) {
    struct gpx_reader *reader = state;
    xml_stream_destroy(&reader->xml);
    for (size_t i = 0; i < LIMIT_FIELDS && reader->texts[i]; i++)
        g_string_free(reader->texts[i], TRUE);
    g_string_free(reader->track, TRUE);
    g_string_free(reader->text, TRUE);
    g_free(reader);
}

#define GPX_FORMAT                                                                                 \
    .framing = FRAMING_DOCUMENT, .record_limit_bytes = LIMIT_DOCUMENT_PART_BYTES,                  \
    .frame = xml_stream_frame, .read = xml_stream_read, .finish = finish_gpx, .close = close_gpx

const struct format gpx_format = {"gpx", (const char *[]){"gpx", NULL}, .recognise = recognise_gpx,
                                  .open = open_tracks, GPX_FORMAT};
const struct format gpx_points_format = {"gpx-points", (const char *[]){NULL}, .open = open_points,
                                         GPX_FORMAT};
