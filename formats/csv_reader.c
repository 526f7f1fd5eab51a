/* CSV as people save it: it finds the header and the dialect, then reads rows as reports. */
#include "formats/csv_scan.h"
#include "formats/csv_shapes.h"
#include "formats/format.h"
#include "formats/number_scan.h"

enum {
    TITLE_LINES = 50, /* How far down the header may be. */
    SAMPLE_ROWS = 100,
};

static const char delimiters[] = ",;\t|";

struct csv_reader {
    struct intake *intake;
    struct csv_dialect dialect;
    char decimal_point;
    size_t hemisphere_columns[2]; /* E/W and N/S, plus one; zero for none. */
    GString *unquoted;
    char *doubt; /* About its header, until that has been told; or NULL. */
    struct layout layout;
    struct csv_shapes *shapes; /* Or NULL. With it, only the layout's count is used. */
    size_t used_count;
    uint16_t used[LIMIT_FIELDS + ROLE_COUNT]; /* The columns whose values the intake reads. */
    struct text cells[LIMIT_FIELDS];
    struct value values[LIMIT_FIELDS + 1];
};

static struct csv_row new_row(struct csv_reader *reader, size_t text_bytes, size_t expected) {
    return (struct csv_row){.cells = reader->cells,
                            .room = LIMIT_FIELDS,
                            .expected = expected,
                            .unquoted = buffer_reserve(reader->unquoted, text_bytes + 24)};
}

static bool names_position(struct field_name *const *names, size_t count) {
    unsigned roles = 0;
    for (size_t i = 0; i < count; i++)
        roles |= 1u << names[i]->claim.role;
    return (roles >> ROLE_LON & 1) && (roles >> ROLE_LAT & 1);
}

/* Makes the layout from `reader->cells`. Unnamed and repeated columns get names of their own. */
static bool lay_out_columns(struct csv_reader *reader, size_t count, struct error *error) {
    struct field_name *names[LIMIT_FIELDS];
    g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
    if (count > LIMIT_FIELDS)
        return error_set(error, ERROR_INPUT, "more than %d columns", LIMIT_FIELDS);
    intake_forget_names(reader->intake, 0);
    memset(reader->hemisphere_columns, 0, sizeof reader->hemisphere_columns);
    for (size_t i = 0; i < count; i++) {
        struct text cell = text_trim(reader->cells[i]);
        g_autoptr(GString) name = g_string_new_len(cell.bytes, (gssize)cell.length);
        if (!text_is_utf8(cell))
            return error_set(error, ERROR_INPUT, "not UTF-8; name the encoding with --encoding");
        for (int axis = 0; axis < 2 && !intake_is_plain(reader->intake); axis++)
            if (g_ascii_strcasecmp(name->str, axis ? "N/S" : "E/W") == 0)
                reader->hemisphere_columns[axis] = i + 1;
        if (name->len == 0)
            g_string_printf(name, "column_%zu", i + 1);
        while ((names[i] = intake_name(reader->intake, buffer_text(name))) &&
               !g_hash_table_add(taken, names[i]))
            g_string_append_printf(name, "_%zu", i + 1);
        if (!names[i])
            return error_set(error, ERROR_INPUT,
                             "the name of column %zu is longer than %d bytes or holds a NUL", i + 1,
                             LIMIT_FIELD_NAME_BYTES);
    }
    bool fits = intake_layout(reader->intake, names, count, LAYOUT_TABLE, &reader->layout);
    if (!fits)
        *error = reader->layout.problem;
    if (!fits && !intake_is_plain(reader->intake) && !names_position(names, count))
        reader->shapes = csv_shapes_new(reader->intake, names, count, error);
    return fits || reader->shapes;
}

static void note_padding(struct csv_reader *reader, struct text header) {
    const char padded[] = {reader->dialect.delimiter, ' '};
    reader->dialect.skips_space = memmem(header.bytes, header.length, padded, 2) != NULL;
}

/* How many of the first rows have that many cells. Empty lines are passed over. */
static size_t count_fitting_rows(struct csv_reader *reader, struct csv_dialect dialect,
                                 struct text rows, size_t width, size_t *sampled) {
    struct csv_row row = new_row(reader, rows.length, width);
    size_t fitting = 0;
    for (*sampled = 0; *sampled < SAMPLE_ROWS && rows.length > 0;
         rows = text_between(row.end, text_end(rows))) {
        csv_scan_row(dialect, rows, &row);
        bool is_empty = text_trim(text_between(rows.bytes, row.end)).length == 0;
        *sampled += !is_empty;
        fitting += !is_empty && row.count == width;
    }
    return fitting;
}

/* Scans the first row with the delimiter that gives it the most cells. False if it has none. */
static bool scan_widest(struct csv_reader *reader, struct text rows, struct csv_row *row) {
    size_t most_columns = 0;
    *row = new_row(reader, rows.length, 0);
    for (const char *delimiter = delimiters; *delimiter; delimiter++) {
        struct csv_dialect dialect = {*delimiter, true};
        if (csv_scan_row(dialect, rows, row) == CSV_ROW && row->count > most_columns) {
            most_columns = row->count;
            reader->dialect = dialect;
        }
    }
    return most_columns > 0 && csv_scan_row(reader->dialect, rows, row) == CSV_ROW;
}

static inline bool row_is_blank_from(const struct csv_row *row, size_t first) {
    for (size_t i = first; i < MIN(row->count, row->room); i++)
        if (text_trim(row->cells[i]).length > 0)
            return false;
    return true;
}

/* Lines of one cell are titles if a table follows them. Otherwise they are the table. */
static struct text skip_titles(struct csv_reader *reader, struct text all) {
    struct text rest = all;
    struct csv_row row;
    for (int line = 0; line < TITLE_LINES && rest.length > 0; line++) {
        bool is_title = !scan_widest(reader, rest, &row) || row_is_blank_from(&row, 1);
        struct text after = text_between(row.end, text_end(all));
        if (is_title) {
            rest = after;
            continue;
        }
        struct value first = value_text(row.cells[0]);
        if (value_rescale(&first, 0, &(int64_t){0}))
            break;
        size_t sampled;
        size_t fitting = count_fitting_rows(reader, reader->dialect, after, row.count, &sampled);
        return fitting > 0 && fitting + 1 >= sampled ? rest : all;
    }
    return all;
}

static struct text first_line(struct text text) {
    const char *end = memchr(text.bytes, '\n', text.length);
    return text_trim(end ? text_between(text.bytes, end) : text);
}

/* No name marks the header of plain records, so it is known by its place. */
static bool find_plain_header(struct csv_reader *reader, struct text head, size_t *header_bytes,
                              struct error *error) {
    struct text rest = text_after(head, byte_order_mark_bytes(head));
    struct csv_row row;
    while (text_take(&rest, '\n') || text_take(&rest, '\r'))
        continue;
    if (rest.length == 0)
        return error_set(error, ERROR_INPUT, "there is no header");
    struct text top = rest;
    rest = skip_titles(reader, rest);
    if (!scan_widest(reader, rest, &row))
        return error_set(error, ERROR_INPUT, "the header has a quote that is not closed properly");
    note_padding(reader, text_between(rest.bytes, row.end));
    if (rest.bytes > top.bytes && !text_starts_with(top, "sep="))
        reader->doubt = g_strdup_printf(
            "\"%.*s\" is skipped as a title, and \"%.*s\" is taken for the header; if the first is "
            "the header, name all its columns, or quote the cells that hold a separator",
            TEXT_QUOTE(first_line(top)), TEXT_QUOTE(first_line(rest)));
    *header_bytes = (size_t)(row.end - head.bytes);
    return lay_out_columns(reader, row.count, error) || error_prefix(error, "the header");
}

/* Finds the first line and delimiter that name a longitude and a latitude, or a geometry. Failing
 * that, the error is about the first of the lines with the most columns. */
static bool find_header(struct csv_reader *reader, struct text head, size_t *header_bytes,
                        struct error *error) {
    struct text rest = text_after(head, byte_order_mark_bytes(head));
    size_t most_columns = 0;
    error_set(error, ERROR_INPUT, "there is no header");
    for (size_t line = 1; line <= TITLE_LINES && rest.length > 0; line++) {
        const char *line_end = memchr(rest.bytes, '\n', rest.length);
        for (const char *delimiter = delimiters; *delimiter; delimiter++) {
            struct csv_row row = new_row(reader, rest.length, 0);
            struct error problem;
            reader->dialect = (struct csv_dialect){*delimiter, true};
            csv_scan_row(reader->dialect, rest, &row);
            if (row.count > 0 && lay_out_columns(reader, row.count, &problem)) {
                note_padding(reader, text_between(rest.bytes, line_end));
                if (row.count == 1) /* So the commas of its WKT need no quotes. */
                    reader->dialect.delimiter = '|';
                *header_bytes = (size_t)(row.end - head.bytes);
                return true;
            }
            if (row.count > most_columns) {
                most_columns = row.count;
                error_set(error, ERROR_INPUT,
                          "line %zu: %s. The line reads \"%.*s\"; if there is no header, pass "
                          "--columns",
                          line, problem.message, (int)MIN(line_end - rest.bytes, 200), rest.bytes);
            }
        }
        rest = text_between(line_end + 1, text_end(rest));
    }
    return false;
}

static bool use_given_columns(struct csv_reader *reader, struct text head, struct error *error) {
    g_auto(GStrv) names = g_strsplit(reader->intake->reading.options->columns, ",", -1);
    size_t count = g_strv_length(names), most = 0;
    for (size_t i = 0; i < MIN(count, LIMIT_FIELDS); i++)
        reader->cells[i] = text_of(names[i]);
    if (!lay_out_columns(reader, count, error)) {
        error->kind = ERROR_CONFIG;
        return error_prefix(error, "--columns");
    }
    /* The delimiter is the one that gives the most rows of the right width. */
    reader->dialect = (struct csv_dialect){',', false};
    for (const char *delimiter = delimiters; *delimiter; delimiter++) {
        struct csv_dialect dialect = {*delimiter, false};
        size_t fitting = count_fitting_rows(reader, dialect, head, count, &(size_t){0});
        if (fitting > most) {
            most = fitting;
            reader->dialect = dialect;
        }
    }
    return true;
}

/* A comma in a coordinate can only be a decimal one, and tells how to read the other numbers. Plain
 * records have none, so there any number between semicolons tells. */
static bool shows_decimal_point(const struct csv_reader *reader, size_t column) {
    const size_t *members = reader->layout.role_members;
    int64_t number;
    if (!intake_is_plain(reader->intake))
        return column == members[ROLE_LON] || column == members[ROLE_LAT];
    struct value cell = value_text(reader->cells[column]);
    return reader->dialect.delimiter == ';' && value_rescale(&cell, 0, &number);
}

static char find_decimal_point(struct csv_reader *reader, struct text rows) {
    struct csv_row row = new_row(reader, rows.length, reader->layout.count);
    int votes = 0;
    row.end = rows.bytes;
    for (int i = 0; i < SAMPLE_ROWS && row.end < text_end(rows); i++) {
        csv_scan_row(reader->dialect, text_between(row.end, text_end(rows)), &row);
        for (size_t column = 0; column < row.count && row.count == reader->layout.count; column++)
            if (shows_decimal_point(reader, column))
                votes += (int)text_count(row.cells[column], ',') -
                         (int)text_count(row.cells[column], '.');
    }
    return votes > 0 ? ',' : '.';
}

static void close_csv(void *state) {
    struct csv_reader *reader = state;
    g_string_free(reader->unquoted, TRUE);
    g_free(reader->doubt);
    csv_shapes_free(reader->shapes);
    g_free(reader);
}

static void *open_csv(struct intake *intake, struct text head, size_t *header_bytes,
                      struct error *error) {
    struct csv_reader *reader = g_new0(struct csv_reader, 1);
    const struct layout *layout = &reader->layout;
    reader->intake = intake;
    reader->unquoted = g_string_new(NULL);
    *header_bytes = byte_order_mark_bytes(head);
    if (intake->reading.options->columns ? !use_given_columns(reader, head, error)
        : intake_is_plain(intake)        ? !find_plain_header(reader, head, header_bytes, error)
                                         : !find_header(reader, head, header_bytes, error)) {
        close_csv(reader);
        return NULL;
    }
    if (reader->shapes)
        return reader;
    reader->decimal_point = find_decimal_point(reader, text_after(head, *header_bytes));
    for (int role = 0; role < ROLE_COUNT; role++)
        if (layout->role_members[role] < layout->count)
            reader->used[reader->used_count++] = (uint16_t)layout->role_members[role];
    for (size_t i = 0; i < layout->field_count; i++)
        reader->used[reader->used_count++] = layout->fields[i].member;
    return reader;
}

static size_t frame_csv(void *state, struct text bytes, bool is_last) {
    struct csv_reader *reader = state;
    bytes.length = frame_lines(NULL, bytes, is_last);
    struct csv_row row = new_row(reader, bytes.length, reader->layout.count);
    /* Only a line with a quote in it can go on to the next. */
    for (const char *at = bytes.bytes, *quote; !is_last; at = row.end) {
        if (!(quote = csv_find_doubtful_quote(reader->dialect.delimiter, at, text_end(bytes))))
            break;
        const char *line = at + frame_lines(NULL, text_between(at, quote), false);
        if (csv_scan_row(reader->dialect, text_between(line, text_end(bytes)), &row) ==
            CSV_OPEN_QUOTE)
            return (size_t)(line - bytes.bytes);
    }
    return bytes.length;
}

/* GPS loggers write 33.5,S for -33.5. */
static void apply_hemispheres(struct csv_reader *reader) {
    for (int axis = 0; axis < 2; axis++) {
        struct value *coordinate = &reader->values[reader->layout.role_members[ROLE_LON + axis]];
        size_t column = reader->hemisphere_columns[axis];
        int64_t degrees_e7;
        if (column && text_equal(text_trim(reader->cells[column - 1]), text_of(axis ? "S" : "W")) &&
            value_rescale(coordinate, DEGREE_PLACES, &degrees_e7))
            *coordinate = value_decimal(MIN(degrees_e7, -degrees_e7), DEGREE_PLACES);
    }
}

/* The first loop calls nothing, so its constants stay in registers. */
WIDE_LOOP static void type_cells(struct csv_reader *reader) {
    const uint16_t *used = reader->used, *end = used + reader->used_count;
    char point = reader->decimal_point;
    while (used < end && read_short_decimal(reader->cells[*used], point, &reader->values[*used]))
        used++;
    for (; used < end; used++)
        value_from_untyped(reader->cells[*used], point, &reader->values[*used]);
}

WIDE_LOOP static void read_csv(void *state, struct text block) {
    struct csv_reader *reader = state;
    struct intake *intake = reader->intake;
    size_t columns = reader->layout.count;
    struct csv_row row = new_row(reader, block.length, columns);
    size_t wanted = MAX(reader->hemisphere_columns[0], reader->hemisphere_columns[1]);
    for (size_t i = 0; i < reader->used_count; i++)
        wanted = MAX(wanted, reader->used[i] + 1u);
    row.unwanted = reader->shapes ? 0 : columns - wanted;
    bool is_utf8 = text_is_utf8(block);
    if (reader->doubt)
        intake_warn(intake, NULL, reader->doubt);
    g_clear_pointer(&reader->doubt, g_free);
    for (const char *at = block.bytes; at < text_end(block); at = row.end) {
        enum csv_outcome outcome =
            csv_scan_row(reader->dialect, text_between(at, text_end(block)), &row);
        struct text record = text_between(at, row.end - 1);
        if (outcome != CSV_ROW) {
            intake_reject(intake, LOSS_MALFORMED, record, "a quoted cell is not closed properly");
        } else if (row_is_blank_from(&row, 0) &&
                   (!intake_is_plain(intake) || (row.count == 1 && !text_trim(record).length))) {
            continue;
        } else if (row.count != columns) {
            intake_reject(intake, LOSS_MALFORMED, record, "%zu cells, but there are %zu columns",
                          row.count, columns);
        } else if (!is_utf8 && !text_is_utf8(record)) {
            intake_reject(intake, LOSS_NOT_UTF8, record,
                          "the text is not UTF-8; name its encoding with --encoding");
        } else if (G_UNLIKELY(reader->shapes)) {
            csv_shapes_take(reader->shapes, reader->cells, reader->dialect.delimiter, record);
        } else {
            type_cells(reader);
            if (G_UNLIKELY(reader->hemisphere_columns[0] | reader->hemisphere_columns[1]))
                apply_hemispheres(reader);
            intake_record(intake, &reader->layout, reader->values, record);
        }
    }
}

const struct format csv_format = {
    .name = "csv",
    .extensions = (const char *[]){"csv", "tsv", NULL},
    .hides_cuts = true,
    .record_limit_bytes = LIMIT_RECORD_BYTES,
    .open = open_csv,
    .frame = frame_csv,
    .read = read_csv,
    .close = close_csv,
};
