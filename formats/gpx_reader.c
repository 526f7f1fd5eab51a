/* GPX, through libxml2's push parser, which is given a line at a time so that each error has one.
 */
#include "formats/format.h"
#include "formats/number_scan.h"

#include <libxml/parser.h>

enum {
    MOST_FIELDS = 64,

    PIECE_BYTES = 64 << 10,
};

struct gpx_reader {
    struct intake *intake;
    bool reads_tracks; /* Or else waypoints and route points. */
    xmlParserCtxt *parser;
    struct text line; /* Being parsed. */
    bool has_faulted, has_stopped, has_reports, has_other_points;

    int depth, point_depth,
        track_depth; /* The latter are zero outside a point, and a track or route. */
    bool is_wanted, is_leaf;
    int64_t tracks, segments;
    GString *track, *text; /* The track's id, and the text of the innermost element. */

    size_t point_bytes, count, layout_count;
    struct field_name *names[MOST_FIELDS + 1], *layout_names[MOST_FIELDS + 1];
    GString *texts[MOST_FIELDS + 1];
    struct layout layout;
};

/* Other XML counts too, so that its error says what it is. */
static bool recognise_gpx(struct text head) {
    head = text_trim(text_after(head, byte_order_mark_bytes(head)));
    return text_starts_with(head, "<?xml") || text_starts_with(head, "<!") ||
           text_starts_with(head, "<html") ||
           (text_starts_with(head, "<") && memmem(head.bytes, MIN(head.length, 32), "gpx", 3));
}

static bool is_named(const xmlChar *name, const char *wanted) {
    return strcmp((const char *)name, wanted) == 0;
}

static void set_text(GString *buffer, struct text text) {
    buffer_append(g_string_truncate(buffer, 0), text);
    memset(buffer_reserve(buffer, 24), 0, 24);
}

/* Of two elements of one name, the first counts. */
static void add_field(struct gpx_reader *reader, const char *name, struct text text) {
    struct field_name *handle = intake_name(reader->intake, text_of(name));
    for (size_t i = ROLE_END; i < reader->count; i++)
        handle = reader->names[i] == handle ? NULL : handle;
    if (!handle || reader->count == MOST_FIELDS || !text_is_utf8(text_of(name)))
        return;
    reader->names[reader->count] = handle;
    set_text(reader->texts[reader->count++], text);
}

static void start_point(struct gpx_reader *reader, bool is_track_point, int attribute_count,
                        const xmlChar **attributes) {
    reader->point_depth = reader->depth;
    reader->point_bytes = 0;
    reader->is_wanted = is_track_point == reader->reads_tracks;
    if (intake_forget_names(reader->intake, MOST_FIELDS))
        reader->layout_count = 0;
    for (reader->count = 0; reader->count < ROLE_END; reader->count++)
        set_text(reader->texts[reader->count], text_of(""));
    /* Each has a name, a prefix, a namespace, and the start and end of its value. */
    for (const xmlChar **attribute = attributes; attribute_count-- > 0; attribute += 5)
        if (is_named(attribute[0], "lon") || is_named(attribute[0], "lat"))
            set_text(reader->texts[is_named(attribute[0], "lon") ? ROLE_LON : ROLE_LAT],
                     text_between((const char *)attribute[3], (const char *)attribute[4]));
    char number[DECIMAL_TEXT_BYTES];
    if (is_track_point)
        add_field(reader, "segment",
                  text_between(number, decimal_write(number, reader->segments, 0)));
}

static void end_point(struct gpx_reader *reader) {
    struct intake *intake = reader->intake;
    reader->point_depth = 0;
    reader->has_other_points |= !reader->is_wanted;
    if (!reader->is_wanted) {
        intake_pass_over(intake, LOSS_NOT_A_REPORT);
        return;
    }
    if (reader->reads_tracks && reader->track->len == 0 && reader->texts[ROLE_TIME]->len > 0)
        g_string_printf(reader->track, "track %s", reader->texts[ROLE_TIME]->str);
    else if (reader->reads_tracks && reader->track->len == 0)
        g_string_printf(reader->track, "track %" G_GINT64_FORMAT, reader->tracks);
    if (reader->reads_tracks)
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
    struct value values[MOST_FIELDS + 1];
    bool is_utf8 = true;
    for (size_t i = 0; i < reader->count; i++) {
        value_from_untyped(buffer_text(reader->texts[i]), '.', &values[i]);
        is_utf8 &= values[i].tag != VALUE_TEXT || text_is_utf8(values[i].text);
    }
    reader->has_reports = true;
    if (reader->point_bytes > LIMIT_RECORD_BYTES)
        intake_reject(intake, LOSS_TOO_LONG, reader->line, "the record is longer than 1 MiB");
    else if (!is_utf8)
        intake_reject(intake, LOSS_NOT_UTF8, reader->line,
                      "the text is not UTF-8; name its encoding with --encoding");
    else if (reader->layout_count == 0)
        intake_reject(intake, reader->layout.loss, reader->line, "%s",
                      reader->layout.problem.message);
    else
        intake_record(intake, &reader->layout, values, reader->line);
}

static void start_element(void *context, const xmlChar *name, const xmlChar *prefix,
                          const xmlChar *uri, int namespace_count, const xmlChar **namespaces,
                          int attribute_count, int defaulted_count, const xmlChar **attributes) {
    struct gpx_reader *reader = context;
    (void)prefix, (void)uri, (void)namespace_count, (void)namespaces, (void)defaulted_count;
    reader->depth++;
    reader->is_leaf = true;
    g_string_truncate(reader->text, 0);
    if (reader->depth == 1 && !is_named(name, "gpx") && !reader->has_faulted) {
        reader->has_faulted = true;
        intake_reject(reader->intake, LOSS_MALFORMED, reader->line, "it is <%.40s>, not GPX", name);
    }
    bool is_track_point = is_named(name, "trkpt");
    if (is_track_point || is_named(name, "wpt") || is_named(name, "rtept")) {
        /* One that lacks its end tag still counts. */
        if (reader->point_depth)
            end_point(reader);
        start_point(reader, is_track_point, attribute_count, attributes);
    } else if (is_named(name, "trk")) {
        reader->track_depth = reader->depth;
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
    if (reader->depth == reader->point_depth)
        end_point(reader);
    else if (reader->point_depth && reader->depth == reader->point_depth + 1 &&
             is_named(name, "time"))
        set_text(reader->texts[ROLE_TIME], text);
    else if (reader->point_depth && reader->is_leaf && text.length > 0)
        add_field(reader, (const char *)name, text);
    else if (reader->track_depth && reader->depth == reader->track_depth + 1 &&
             is_named(name, "name") && text.length <= LIMIT_ID_BYTES)
        set_text(reader->track, text);
    reader->track_depth = reader->depth == reader->track_depth ? 0 : reader->track_depth;
    reader->is_leaf = false;
    reader->depth--;
}

static void add_characters(void *context, const xmlChar *characters, int length) {
    struct gpx_reader *reader = context;
    reader->point_bytes += (size_t)length;
    if (reader->is_leaf &&
        MAX(reader->text->len, reader->point_depth ? reader->point_bytes : 0) <= LIMIT_RECORD_BYTES)
        buffer_append(reader->text, (struct text){(const char *)characters, (size_t)length});
}

/* One fault brings on others, so only a document's first counts. An undeclared
 * prefix does no harm. */
static void hear_error(void *context, xmlError *error) {
    struct gpx_reader *reader = context;
    if (error->level != XML_ERR_FATAL || reader->has_faulted)
        return;
    reader->has_faulted = true;
    struct text message = text_of(error->message ? error->message : "");
    message = text_take_until(&message, '\n');
    intake_reject(reader->intake, LOSS_MALFORMED, reader->line, "invalid XML: %.*s",
                  (int)message.length, message.bytes);
}

static void start_document(struct gpx_reader *reader) {
    /* With no handlers for declarations, no entity is ever expanded or loaded. */
    xmlSAXHandler handler = {.initialized = XML_SAX2_MAGIC,
                             .startElementNs = start_element,
                             .endElementNs = end_element,
                             .characters = add_characters,
                             .cdataBlock = add_characters,
                             .serror = hear_error};
    xmlInitParser();
    if (!(reader->parser = xmlCreatePushParserCtxt(&handler, reader, NULL, 0, NULL)))
        g_error("out of memory");
    xmlCtxtUseOptions(reader->parser,
                      XML_PARSE_NONET | XML_PARSE_RECOVER |
                          (reader->intake->reading.options->encoding ? XML_PARSE_IGNORE_ENC : 0));
    reader->depth = reader->point_depth = reader->track_depth = 0;
    reader->has_faulted = reader->has_stopped = false;
}

static void *open_reader(struct intake *intake, bool reads_tracks, size_t *header_bytes) {
    struct gpx_reader *reader = g_new(struct gpx_reader, 1);
    *reader = (struct gpx_reader){.intake = intake,
                                  .reads_tracks = reads_tracks,
                                  .track = g_string_new(NULL),
                                  .text = g_string_new(NULL)};
    for (size_t i = 0; i < G_N_ELEMENTS(reader->texts); i++)
        reader->texts[i] = g_string_new(NULL);
    for (enum role role = 0; role < ROLE_END; role++)
        reader->names[role] = &intake->core_names[role];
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

static size_t frame_gpx(void *reader, struct text bytes, bool is_last) {
    const char *tag_end = memrchr(bytes.bytes, '>', bytes.length);
    (void)reader;
    return is_last ? bytes.length : tag_end ? (size_t)(tag_end + 1 - bytes.bytes) : 0;
}

/* The parser makes a document of its own for any entities that are declared. */
static void free_parser(xmlParserCtxt *parser) {
    xmlFreeDoc(parser->myDoc);
    xmlFreeParserCtxt(parser);
}

static void parse(struct gpx_reader *reader, struct text piece, bool ends) {
    reader->line = piece;
    /* Errors of conversion go to no parser's handler. */
    xmlSetStructuredErrorFunc(reader, hear_error);
    xmlParseChunk(reader->parser, piece.bytes, (int)piece.length, ends);
    xmlSetStructuredErrorFunc(NULL, NULL);
    if (ends)
        g_clear_pointer(&reader->parser, free_parser);
}

static void read_gpx(void *state, struct text block) {
    struct gpx_reader *reader = state;
    for (struct text piece; block.length > 0; block = text_after(block, piece.length)) {
        const char *line_end = memchr(block.bytes, '\n', MIN(block.length, PIECE_BYTES));
        piece = line_end ? text_between(block.bytes, line_end + 1)
                         : (struct text){block.bytes, MIN(block.length, PIECE_BYTES)};
        struct text content = text_trim(text_after(piece, byte_order_mark_bytes(piece)));
        /* Files may have been joined. */
        if (reader->parser && text_starts_with(content, "<?xml "))
            parse(reader, (struct text){piece.bytes, 0}, true);
        if (!reader->parser && content.length == 0)
            continue;
        const char *start = reader->parser ? piece.bytes : content.bytes;
        if (!reader->parser)
            start_document(reader);
        parse(reader, text_between(start, text_end(piece)), false);
        if (reader->parser->instate == XML_PARSER_EOF && !reader->has_stopped && reader->depth > 0)
            intake_reject(reader->intake, LOSS_MALFORMED, piece,
                          "the rest of the XML document cannot be read");
        reader->has_stopped = reader->parser->instate == XML_PARSER_EOF;
    }
}

static void finish_gpx(void *state, struct text end) {
    struct gpx_reader *reader = state;
    if (reader->parser)
        parse(reader, end, true);
    if (reader->reads_tracks && reader->has_other_points && !reader->has_reports)
        intake_reject(
            reader->intake, LOSS_NO_POSITION, end,
            "it has only waypoints or routes; pass --input-format gpx-points to read those");
}

static void close_gpx(void *state) {
    struct gpx_reader *reader = state;
    g_clear_pointer(&reader->parser, free_parser);
    for (size_t i = 0; i < G_N_ELEMENTS(reader->texts); i++)
        g_string_free(reader->texts[i], TRUE);
    g_string_free(reader->track, TRUE);
    g_string_free(reader->text, TRUE);
    g_free(reader);
}

#define GPX_FORMAT                                                                                 \
    .framing = FRAMING_DOCUMENT, .record_limit_bytes = LIMIT_DOCUMENT_PART_BYTES,                  \
    .frame = frame_gpx, .read = read_gpx, .finish = finish_gpx, .close = close_gpx

const struct format gpx_format = {"gpx", (const char *[]){"gpx", NULL}, .recognise = recognise_gpx,
                                  .open = open_tracks, GPX_FORMAT};
const struct format gpx_points_format = {"gpx-points", (const char *[]){NULL}, .open = open_points,
                                         GPX_FORMAT};
