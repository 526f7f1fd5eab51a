#include "core/time.h"
#include "formats/roles.h"
#include "formats/writers.h"

static bool is_formula(struct text text) {
    static const bool starts_formula[UCHAR_MAX + 1] = {
        ['='] = true, ['+'] = true, ['-'] = true, ['@'] = true, ['\t'] = true, ['\r'] = true};
    if (text.length == 0 || !starts_formula[(unsigned char)text.bytes[0]])
        return false;
    /* A signed number is no formula, and must stay as it is. */
    bool is_number = text.bytes[0] == '+' || text.bytes[0] == '-';
    for (size_t i = 1; is_number && i < text.length; i++)
        is_number = g_ascii_isdigit(text.bytes[i]) || text.bytes[i] == '.';
    return !is_number;
}

/* Semicolons and tabs are quoted too, since a spreadsheet may split at them. */
static bool needs_quotes(struct text text) {
    static const bool is_special[UCHAR_MAX + 1] = {[','] = true, ['"'] = true, [';'] = true};
    bool has_special = false;
    for (size_t i = 0; i < text.length; i++)
        has_special |=
            is_special[(unsigned char)text.bytes[i]] | ((unsigned char)text.bytes[i] < ' ');
    return has_special;
}

static char *write_text(char *out, struct text text) {
    bool quoted = needs_quotes(text);
    if (quoted)
        *out++ = '"';
    if (is_formula(text))
        *out++ = '\'';
    if (!quoted)
        return mempcpy(out, text.bytes, text.length);
    for (size_t i = 0; i < text.length; i++) {
        if (text.bytes[i] == '"')
            *out++ = '"';
        *out++ = text.bytes[i];
    }
    *out++ = '"';
    return out;
}

/* Every cell is followed by a comma, and end_row() turns the last one into a line feed. */
static void write_cell(GString *buffer, struct value value) {
    char *out = buffer_reserve(buffer, 2 * value.text.length + DECIMAL_TEXT_BYTES + 4);
    if (value_is_decimal(&value))
        out = decimal_write(out, value.number, value.tag - VALUE_DECIMAL);
    else if (value.tag == VALUE_BOOLEAN)
        out = stpcpy(out, value.number ? "true" : "false");
    else if (value.tag == VALUE_NUMERAL)
        out = mempcpy(out, value.text.bytes, value.text.length);
    else if (tag_is_in_heap(value.tag))
        out = write_text(out, value.text);
    *out++ = ',';
    buffer_commit(buffer, out);
}

static void end_row(GString *out, size_t row_start) {
    if (out->len > row_start)
        out->str[out->len - 1] = '\n';
}

void csv_write_header(GString *out, unsigned parts, const GPtrArray *fields) {
    size_t start = out->len;
    if (parts & PART_POINT)
        g_string_append(out, "id,t,lon,lat,");
    for (size_t i = 0; i < fields->len; i++)
        write_cell(out, value_text(text_of(fields->pdata[i])));
    end_row(out, start);
}

static inline void write_core_cell(GString *buffer, const struct batch *batch, enum role role,
                                   size_t row) {
    if (role == ROLE_ID) {
        write_cell(buffer, column_value(batch, &batch->ids, row));
        return;
    }
    char *out = buffer_reserve(buffer, TIME_TEXT_BYTES + DECIMAL_TEXT_BYTES);
    if (role == ROLE_TIME && batch->times_ms[row] != TIME_NONE)
        out = time_write(out, batch->times_ms[row]);
    else if (role != ROLE_TIME && point_is_set(batch->points[row]))
        out = decimal_write_trimmed(
            out, role == ROLE_LON ? batch->points[row].lon_e7 : batch->points[row].lat_e7,
            DEGREE_PLACES);
    *out++ = ',';
    buffer_commit(buffer, out);
}

struct origin {
    enum role role;              /* ROLE_END for an ordinary field. */
    const struct column *column; /* NULL if the batch lacks that. */
};

static struct origin find_origin(const struct batch *batch, GHashTable *by_name, const char *name) {
    return (struct origin){role_of_core_name(name, batch->parts),
                           g_hash_table_lookup(by_name, name)};
}

static void write_rows(GString *out, const struct batch *batch, size_t core_count,
                       const GPtrArray *names) {
    size_t count = core_count + names->len;
    g_autofree struct origin *origins = g_new(struct origin, count);
    g_autoptr(GHashTable) by_name = batch_index_fields(batch);
    for (size_t i = 0; i < count; i++)
        origins[i] = find_origin(batch, by_name,
                                 i < core_count ? role_own_names[i] : names->pdata[i - core_count]);
    for (size_t row = 0; row < batch->count; row++) {
        size_t start = out->len;
        for (const struct origin *origin = origins; origin < origins + count; origin++)
            if (origin->role < ROLE_END)
                write_core_cell(out, batch, origin->role, row);
            else if (origin->column && origin->column->tags[row] != VALUE_ABSENT)
                write_cell(out, column_value(batch, origin->column, row));
            else
                g_string_append_c(out, ',');
        /* Readers pass over an empty line. */
        if (out->len == start + 1)
            g_string_insert(out, (gssize)start, "\"\"");
        end_row(out, start);
    }
}

void csv_write(GString *out, const struct batch *batch, const GPtrArray *fields) {
    write_rows(out, batch, batch->parts & PART_POINT ? ROLE_END : 0, fields);
}

void csv_write_chosen(GString *out, const struct batch *batch, const GPtrArray *names) {
    write_rows(out, batch, 0, names);
}
