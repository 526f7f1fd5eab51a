#include "core/time.h"
#include "formats/features.h"
#include "formats/writers.h"

enum {
    CORE_BYTES = 256, /* Room for a record's punctuation, time and position. */
};

static char *write_string(char *out, struct text text) {
    *out++ = '"';
    for (size_t i = 0; i < text.length; i++) {
        unsigned char byte = (unsigned char)text.bytes[i];
        if (byte == '"' || byte == '\\')
            *out++ = '\\';
        if (byte >= ' ') {
            *out++ = (char)byte;
            continue;
        }
        out = stpcpy(out, byte < 16 ? "\\u000" : "\\u001");
        *out++ = "0123456789abcdef"[byte % 16];
    }
    *out++ = '"';
    return out;
}

char *json_write_value(char *out, const struct value *value) {
    if (value_is_decimal(value))
        return decimal_write(out, value->number, value->tag - VALUE_DECIMAL);
    if (value->tag == VALUE_TEXT)
        return write_string(out, value->text);
    if (value->tag == VALUE_BOOLEAN)
        return stpcpy(out, value->number ? "true" : "false");
    return value->text.bytes ? mempcpy(out, value->text.bytes, value->text.length)
                             : stpcpy(out, "null");
}

static char *write_coordinates(char *out, struct point point, const char *between) {
    out = decimal_write_trimmed(out, point.lon_e7, DEGREE_PLACES);
    return decimal_write_trimmed(stpcpy(out, between), point.lat_e7, DEGREE_PLACES);
}

/* Each field's `"name":`, escaped once for the whole batch. */
struct keys {
    GString *text;
    size_t *ends;
};

static struct keys make_keys(const struct batch *batch) {
    struct keys keys = {g_string_new(NULL), g_new0(size_t, batch->field_count + 1)};
    for (size_t i = 0; i < batch->field_count; i++) {
        struct text name = text_of(batch->fields[i].name);
        char *out = buffer_reserve(keys.text, JSON_ESCAPE_BYTES * name.length + 4);
        buffer_commit(keys.text, stpcpy(write_string(out, name), ":"));
        keys.ends[i + 1] = keys.text->len;
    }
    return keys;
}

static void free_keys(struct keys keys) {
    g_string_free(keys.text, TRUE);
    g_free(keys.ends);
}

/* Room for the row, and whatever is put round it. A large heap may be that of a whole layer. */
static char *reserve_row(GString *out, const struct batch *batch, size_t row, struct keys keys) {
    size_t text_bytes = batch->heap.length;
    if (text_bytes > 2 * BATCH_TEXT_BYTES)
        text_bytes = batch_row_text_bytes(batch, row) +
                     (batch->parts & PART_TRACK && tag_is_in_heap(batch->ids.tags[row])
                          ? heap_text(batch, batch->ids.cells[row]).length
                          : 0);
    return buffer_reserve(out, CORE_BYTES + keys.text->len + JSON_ESCAPE_BYTES * text_bytes +
                                   (batch->field_count + 1) *
                                       (JSON_ESCAPE_BYTES * SHORT_TEXT_BYTES + 4));
}

/* A report always has all four; a plain record only those that it came with. */
static char *write_core_fields(char *out, const struct batch *batch, size_t row) {
    bool is_report = batch->parts & PART_POINT;
    if (batch->parts & PART_TRACK) {
        struct value id = column_value(batch, &batch->ids, row);
        if (is_report || id.tag != VALUE_ABSENT)
            out = json_write_value(stpcpy(out, ",\"id\":"), &id);
        if (batch->times_ms[row] != TIME_NONE)
            out = stpcpy(time_write(stpcpy(out, ",\"t\":\""), batch->times_ms[row]), "\"");
        else if (is_report)
            out = stpcpy(out, ",\"t\":null");
    }
    if (!is_report)
        return out;
    return point_is_set(batch->points[row])
               ? write_coordinates(stpcpy(out, ",\"lon\":"), batch->points[row], ",\"lat\":")
               : stpcpy(out, ",\"lon\":null,\"lat\":null");
}

static char *write_object(char *out, const struct batch *batch, size_t row, struct keys keys,
                          bool has_core_fields, const struct column *left_out) {
    char *start = out;
    if (has_core_fields)
        out = write_core_fields(out, batch, row);
    for (size_t i = 0; i < batch->field_count; i++) {
        if (batch->fields[i].tags[row] == VALUE_ABSENT || &batch->fields[i] == left_out)
            continue;
        struct value value = column_value(batch, &batch->fields[i], row);
        *out++ = ',';
        out = mempcpy(out, keys.text->str + keys.ends[i], keys.ends[i + 1] - keys.ends[i]);
        out = json_write_value(out, &value);
    }
    out += out == start;
    *start = '{';
    *out++ = '}';
    return out;
}

void jsonl_write(GString *out, const struct batch *batch) {
    struct keys keys = make_keys(batch);
    for (size_t row = 0; row < batch->count; row++)
        buffer_commit(out, stpcpy(write_object(reserve_row(out, batch, row, keys), batch, row, keys,
                                               true, NULL),
                                  "\n"));
    free_keys(keys);
}

void json_write_row(GString *out, const struct batch *batch, size_t row) {
    struct keys keys = make_keys(batch);
    buffer_commit(out,
                  write_object(reserve_row(out, batch, row, keys), batch, row, keys, true, NULL));
    free_keys(keys);
}

static void write_features(GString *out, const struct batch *batch, size_t written,
                           bool are_reports) {
    struct keys keys = make_keys(batch);
    const struct column *geometries = batch_field(batch, GEOMETRY_FIELD);
    for (size_t row = 0; row < batch->count; row++) {
        char *at = stpcpy(reserve_row(out, batch, row, keys), written + row > 0 ? "," : "");
        at = stpcpy(at, "\n{\"type\":\"Feature\"");
        if (!are_reports && (batch->parts & PART_TRACK) && batch->ids.tags[row] != VALUE_ABSENT) {
            at = write_string(stpcpy(at, ",\"id\":"), column_value(batch, &batch->ids, row).text);
        }
        at = stpcpy(at, ",\"geometry\":");
        bool has_geometry = geometries && geometries->tags[row] == VALUE_JSON;
        if (has_geometry) {
            struct text geometry = heap_text(batch, geometries->cells[row]);
            at = mempcpy(at, geometry.bytes, geometry.length);
        } else if ((batch->parts & PART_POINT) && point_is_set(batch->points[row])) {
            at = stpcpy(at, "{\"type\":\"Point\",\"coordinates\":[");
            at = stpcpy(write_coordinates(at, batch->points[row], ","), "]}");
        } else {
            at = stpcpy(at, "null");
        }
        at = write_object(stpcpy(at, ",\"properties\":"), batch, row, keys, are_reports,
                          has_geometry ? geometries : NULL);
        buffer_commit(out, stpcpy(at, "}"));
    }
    free_keys(keys);
}

void geojson_write(GString *out, const struct batch *batch, size_t written) {
    write_features(out, batch, written, true);
}

void features_write(GString *out, const struct batch *batch, size_t written) {
    write_features(out, batch, written, false);
}
