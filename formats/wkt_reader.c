/* Files of WKT. A geometry starts a line or follows a name, and may go on over further lines. */
#include "formats/format.h"
#include "formats/wkt.h"

enum {
    MOST_NAME_BYTES = 1024,
};

struct wkt_reader {
    struct intake *intake;
    struct wkt_parser *parser;
    struct layout layout;
};

static struct text first_line(struct text text) {
    return text_take_until(&text, '\n');
}

static bool is_separator(char byte) {
    return byte == '\t' || byte == ',' || byte == ';';
}

/* Where a geometry starts on the first line, or NULL. */
static const char *find_geometry(struct text text) {
    struct text line = first_line((struct text){text.bytes, MIN(text.length, MOST_NAME_BYTES)});
    line = text_take_until(&line, '\r');
    for (size_t at = 0; at < line.length; at++) {
        if (at > 0 && !is_separator(line.bytes[at - 1]))
            continue;
        struct text rest = text_trim(text_after(line, at));
        text_take(&rest, '"');
        if (rest.length > 0 && wkt_starts(text_between(rest.bytes, text_end(text))))
            return line.bytes + at;
    }
    return NULL;
}

static bool is_filler(struct text line) {
    line = text_trim(line);
    return line.length == 0 || *line.bytes == '#';
}

/* A table has a header before its first geometry. */
static bool recognise_wkt(struct text head) {
    head = text_after(head, byte_order_mark_bytes(head));
    while (head.length > 0 && text_trim(first_line(head)).length == 0)
        text_take_until(&head, '\n');
    return find_geometry(head) != NULL;
}

/* The length of the first record, with its line feed. Zero if more is needed to tell. One whose
 * brackets do not close ends where the next starts, unless it is a collection. */
static size_t measure_record(struct text text, bool is_last) {
    struct text rest = text, line = text_take_until(&rest, '\n');
    const char *start = is_filler(line) ? NULL : find_geometry(text);
    if (!start) /* Its bracket may be yet to come. */
        return is_last || is_filler(line) || text_trim(rest).length > 0 ? text.length - rest.length
                                                                        : 0;
    line = text_between(start, text_end(line));
    g_autofree char *opening = g_ascii_strup(start, (gssize)MIN(line.length, 40));
    bool holds_geometries = strstr(opening, "COLLECTION"), has_opened = strstr(opening, "EMPTY");
    for (ptrdiff_t depth = 0;; line = text_take_until(&rest, '\n')) {
        size_t opened = text_count(line, '(');
        has_opened |= opened > 0;
        depth += (ptrdiff_t)opened - (ptrdiff_t)text_count(line, ')');
        if ((has_opened && depth <= 0) || (!holds_geometries && find_geometry(rest)))
            return text.length - rest.length;
        if (rest.length == 0)
            return is_last ? text.length : 0;
    }
}

static size_t frame_wkt(void *state, struct text bytes, bool is_last) {
    size_t framed = 0;
    bytes.length = frame_lines(state, bytes, is_last);
    for (size_t length = 1; framed < bytes.length && length > 0; framed += length)
        length = measure_record(text_after(bytes, framed), is_last);
    return framed;
}

static struct text unquoted(struct text text) {
    text = text_trim(text);
    return text.length >= 2 && *text.bytes == '"' && text_end(text)[-1] == '"'
               ? (struct text){text.bytes + 1, text.length - 2}
               : text;
}

static bool is_header(struct text line) {
    const char *last_cell = text_end(line);
    while (last_cell > line.bytes && !is_separator(last_cell[-1]))
        last_cell--;
    return wkt_is_column_name(unquoted(text_between(last_cell, text_end(line))));
}

static void read_record(struct wkt_reader *reader, struct text record) {
    struct value values[1 + PLACE_MEMBERS + 1] = {0};
    const char *start = find_geometry(record);
    if (is_filler(record) || (!start && is_header(record)))
        return;
    start = start ? start : record.bytes;
    struct text name = unquoted(text_between(record.bytes, start - (start > record.bytes)));
    if (name.length > 0)
        values[0] = value_text(name);
    if (!text_is_utf8(record))
        intake_reject(reader->intake, LOSS_NOT_UTF8, record,
                      "the text is not UTF-8; name its encoding with --encoding");
    else if (wkt_read(reader->parser, unquoted(text_between(start, text_end(record))), values + 1,
                      record))
        intake_record(reader->intake, &reader->layout, values, record);
}

static void read_wkt(void *state, struct text block) {
    for (size_t length; block.length > 0; block = text_after(block, length)) {
        block = text_after(block, byte_order_mark_bytes(block));
        length = measure_record(block, true);
        read_record(state, text_trim((struct text){block.bytes, length}));
    }
}

static void close_wkt(void *state) {
    wkt_parser_free(((struct wkt_reader *)state)->parser);
    g_free(state);
}

static void *open_wkt(struct intake *intake, struct text head, size_t *header_bytes,
                      struct error *error) {
    struct wkt_reader *reader = g_new(struct wkt_reader, 1);
    *reader = (struct wkt_reader){intake, wkt_parser_new(intake)};
    struct field_name *names[1 + PLACE_MEMBERS] = {intake_name(intake, text_of("name"))};
    wkt_name_members(intake, names + 1);
    *header_bytes = byte_order_mark_bytes(head);
    if (intake_layout(intake, names, G_N_ELEMENTS(names), LAYOUT_TAGS, &reader->layout))
        return reader;
    *error = reader->layout.problem;
    close_wkt(reader);
    return NULL;
}

const struct format wkt_format = {
    .name = "wkt",
    .extensions = (const char *[]){"wkt", "ewkt", NULL},
    .framing = FRAMING_DOCUMENT,
    .record_limit_bytes = LIMIT_DOCUMENT_PART_BYTES,
    .recognise = recognise_wkt,
    .open = open_wkt,
    .frame = frame_wkt,
    .read = read_wkt,
    .close = close_wkt,
};
