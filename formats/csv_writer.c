#include "core/time.h"
#include "formats/writers.h"

static bool is_formula(struct text text) {
    if (text.length == 0 || !text.bytes[0] || !strchr("=+-@\t\r", text.bytes[0]))
        return false;
    /* A signed number is no formula, and must stay as it is. */
    bool is_number = text.bytes[0] == '+' || text.bytes[0] == '-';
    for (size_t i = 1; is_number && i < text.length; i++)
        is_number = g_ascii_isdigit(text.bytes[i]) || text.bytes[i] == '.';
    return !is_number;
}

/* Semicolons and tabs are quoted too, since a spreadsheet may split at them. */
static bool needs_quotes(struct text text) {
    for (size_t i = 0; i < text.length; i++) {
        char byte = text.bytes[i];
        if (byte == ',' || byte == '"' || byte == ';' || (unsigned char)byte < ' ')
            return true;
    }
    return false;
}

static char *write_text(char *out, struct text text) {
    bool quoted = needs_quotes(text);
    if (quoted)
        *out++ = '"';
    if (is_formula(text))
        *out++ = '\'';
    for (size_t i = 0; i < text.length; i++) {
        if (text.bytes[i] == '"')
            *out++ = '"';
        *out++ = text.bytes[i];
    }
    if (quoted)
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
    else if (!value_is_missing(&value))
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

static void write_core_cells(GString *buffer, const struct batch *batch, size_t row) {
    write_cell(buffer, column_value(batch, &batch->ids, row));
    char *out = buffer_reserve(buffer, TIME_TEXT_BYTES + 2 * DECIMAL_TEXT_BYTES + 4);
    if (batch->times_ms[row] != TIME_NONE)
        out = time_write(out, batch->times_ms[row]);
    struct point point = batch->points[row];
    if (point_is_set(point)) {
        out = decimal_write_trimmed(stpcpy(out, ","), point.lon_e7, DEGREE_PLACES);
        out = decimal_write_trimmed(stpcpy(out, ","), point.lat_e7, DEGREE_PLACES);
    } else {
        out = stpcpy(out, ",,");
    }
    buffer_commit(buffer, stpcpy(out, ","));
}

void csv_write(GString *out, const struct batch *batch, const GPtrArray *fields) {
    g_autoptr(GPtrArray) columns = g_ptr_array_sized_new(fields->len);
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < batch->field_count; i++)
        g_hash_table_insert(by_name, (void *)batch->fields[i].name, &batch->fields[i]);
    for (size_t i = 0; i < fields->len; i++)
        g_ptr_array_add(columns, g_hash_table_lookup(by_name, fields->pdata[i]));
    for (size_t row = 0; row < batch->count; row++) {
        size_t start = out->len;
        if (batch->parts & PART_POINT)
            write_core_cells(out, batch, row);
        for (size_t i = 0; i < columns->len; i++) {
            const struct column *column = columns->pdata[i];
            if (column && column->tags[row] != VALUE_ABSENT)
                write_cell(out, column_value(batch, column, row));
            else
                g_string_append_c(out, ',');
        }
        end_row(out, start);
    }
}
