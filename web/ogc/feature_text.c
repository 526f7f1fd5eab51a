#include "web/ogc/feature_text.h"

#include "core/time.h"
#include "formats/features.h"
#include "formats/roles.h"
#include "formats/writers.h"

enum {
    FEATURE_BYTES = 256, /* Room for a feature's punctuation and point. */
    CELL_BYTES = JSON_ESCAPE_BYTES * SHORT_TEXT_BYTES + 8, /* Any value that is not in the heap. */
    KEY_COPY_BYTES = 16,
};

struct property {
    const struct layer_field *field;
    size_t key_start, key_bytes; /* Its `"name":` among the keys. */

    /* In the batch at hand. The role is ROLE_END unless it is t, lon or lat. */
    enum role role;
    const struct column *column; /* NULL if the batch lacks it. */
};

struct feature_text {
    const struct layer_outline *outline;
    GArray *properties;
    GPtrArray *names;
    GString *keys;
    bool is_chosen, has_geometry, has_written;
    bool has_wkt; /* CSV has a column for the geometry. */
};

static void add_property(struct feature_text *text, const struct layer_field *field) {
    struct property property = {field, text->keys->len};
    struct value name = value_text(text_of(field->name));
    char *out = buffer_reserve(text->keys, JSON_ESCAPE_BYTES * name.text.length + 4);
    out = json_write_value(stpcpy(out, text->properties->len > 0 ? "," : ""), &name);
    buffer_commit(text->keys, stpcpy(out, ":"));
    property.key_bytes = text->keys->len - property.key_start;
    g_array_append_val(text->properties, property);
    g_ptr_array_add(text->names, (void *)field->name);
}

static bool choose(struct feature_text *text, const char *const *chosen, struct error *error) {
    const struct layer_outline *outline = text->outline;
    g_autofree const char **known = g_new0(const char *, outline->field_count + 2);
    g_autofree bool *is_taken = g_new0(bool, outline->field_count + 1);
    for (size_t i = 0; i < outline->field_count; i++)
        known[i] = outline->fields[i].name;
    known[outline->field_count] = GEOMETRY_FIELD;
    for (int index; *chosen; is_taken[index] = true, chosen++) {
        if (!choice_find(known, *chosen, &index, error))
            return error_prefix(error, "unknown property \"%.60s\"", *chosen);
        if ((size_t)index < outline->field_count && !is_taken[index])
            add_property(text, &outline->fields[index]);
    }
    text->has_geometry &= is_taken[outline->field_count];
    return true;
}

struct feature_text *feature_text_new(const struct layer_outline *outline,
                                      const char *const *properties, struct error *error) {
    struct feature_text *text = g_new(struct feature_text, 1);
    *text = (struct feature_text){outline,
                                  g_array_new(FALSE, FALSE, sizeof(struct property)),
                                  g_ptr_array_new(),
                                  g_string_new(NULL),
                                  .is_chosen = properties != NULL,
                                  .has_geometry = outline->geometry != GEOMETRY_NONE};
    for (size_t i = 0; !properties && i < outline->field_count; i++)
        add_property(text, &outline->fields[i]);
    if (properties && !choose(text, properties, error))
        g_clear_pointer(&text, feature_text_free);
    else
        buffer_reserve(text->keys, KEY_COPY_BYTES);
    return text;
}

void feature_text_free(struct feature_text *text) {
    if (!text)
        return;
    g_array_unref(text->properties);
    g_ptr_array_unref(text->names);
    g_string_free(text->keys, TRUE);
    g_free(text);
}

static void bind_property(struct property *property, const struct batch *batch) {
    const char *name = property->field->name;
    enum role role = role_of_core_name(name, batch->parts);
    property->role = role == ROLE_ID ? ROLE_END : role;
    property->column = role == ROLE_ID ? &batch->ids : batch_field(batch, name);
}

/* A client that meets a whole number first would take all the field's values for such. */
static inline char *write_real(char *out, int64_t digits, unsigned scale) {
    return stpcpy(decimal_write(out, digits, scale), scale == 0 ? ".0" : "");
}

/* A point's coordinates, which are spelled once for its geometry and its properties. */
struct spelled_point {
    char text[2][DECIMAL_TEXT_BYTES];
    size_t bytes[2];
};

static void spell_point(struct spelled_point *spelled, struct point point) {
    for (int i = 0; i < 2; i++) {
        int32_t degrees_e7 = i == 0 ? point.lon_e7 : point.lat_e7;
        char *text = spelled->text[i];
        char *end = !point_is_set(point) ? stpcpy(text, "null")
                    : degrees_e7 % DEGREE_E7 == 0
                        ? write_real(text, degrees_e7 / DEGREE_E7, 0)
                        : decimal_write_trimmed(text, degrees_e7, DEGREE_PLACES);
        spelled->bytes[i] = (size_t)(end - text);
    }
}

static inline char *write_coordinate(char *out, const struct spelled_point *point, bool is_lat) {
    memcpy(out, point->text[is_lat], DECIMAL_TEXT_BYTES);
    return out + point->bytes[is_lat];
}

static inline char *write_typed(char *out, struct value value, enum field_type type) {
    if (type == FIELD_REAL && value_is_decimal(&value))
        return write_real(out, value.number, value.tag - VALUE_DECIMAL);
    if (type != FIELD_TEXT || value.tag == VALUE_TEXT || value_is_missing(&value))
        return json_write_value(out, &value);
    char spelling[DECIMAL_TEXT_BYTES];
    value = value_text(tag_is_in_heap(value.tag)
                           ? value.text
                           : text_between(spelling, json_write_value(spelling, &value)));
    return json_write_value(out, &value);
}

static inline char *write_property(char *out, const struct property *property,
                                   const struct batch *batch, size_t row,
                                   const struct spelled_point *point) {
    if (property->role == ROLE_TIME && batch->times_ms[row] != TIME_NONE)
        return stpcpy(time_write(stpcpy(out, "\""), batch->times_ms[row]), "\"");
    if (property->role == ROLE_LON || property->role == ROLE_LAT)
        return write_coordinate(out, point, property->role == ROLE_LAT);
    if (property->role == ROLE_TIME || !property->column)
        return stpcpy(out, "null");
    return write_typed(out, column_value(batch, property->column, row), property->field->type);
}

static inline size_t heap_bytes(const struct batch *batch, const struct column *column,
                                size_t row) {
    return column && tag_is_in_heap(column->tags[row]) ? heap_text(batch, column->cells[row]).length
                                                       : 0;
}

void feature_text_write_geojson(struct feature_text *text, GString *out,
                                const struct features *features) {
    const struct batch *batch = features->batch;
    const struct column *geometries =
        text->has_geometry ? batch_field(batch, GEOMETRY_FIELD) : NULL;
    struct property *first = (void *)text->properties->data;
    size_t count = text->properties->len;
    for (size_t i = 0; i < count; i++)
        bind_property(&first[i], batch);
    for (size_t row = 0; row < batch->count; row++) {
        size_t bytes = FEATURE_BYTES + features->ids[row].length + text->keys->len +
                       count * CELL_BYTES + heap_bytes(batch, geometries, row);
        for (size_t i = 0; i < count; i++)
            bytes += JSON_ESCAPE_BYTES * heap_bytes(batch, first[i].column, row);
        struct spelled_point spelled;
        struct point point = batch->parts & PART_POINT ? batch->points[row] : POINT_NONE;
        spell_point(&spelled, point);

        char *at = stpcpy(buffer_reserve(out, bytes), text->has_written ? "," : "");
        text->has_written = true;
        at = stpcpy(at, "\n{\"type\":\"Feature\",\"id\":\"");
        at = stpcpy(mempcpy(at, features->ids[row].bytes, features->ids[row].length),
                    "\",\"geometry\":");
        if (geometries && geometries->tags[row] == VALUE_JSON) {
            struct text geometry = heap_text(batch, geometries->cells[row]);
            at = mempcpy(at, geometry.bytes, geometry.length);
        } else if (text->has_geometry && point_is_set(point)) {
            at = write_coordinate(stpcpy(at, "{\"type\":\"Point\",\"coordinates\":["), &spelled, 0);
            at = stpcpy(write_coordinate(stpcpy(at, ","), &spelled, 1), "]}");
        } else {
            at = stpcpy(at, "null");
        }
        at = stpcpy(at, ",\"properties\":{");
        for (size_t i = 0; i < count; i++) {
            const char *key = text->keys->str + first[i].key_start;
            if (first[i].key_bytes <= KEY_COPY_BYTES)
                memcpy(at, key, KEY_COPY_BYTES);
            else
                memcpy(at, key, first[i].key_bytes);
            at = write_property(at + first[i].key_bytes, &first[i], batch, row, &spelled);
        }
        buffer_commit(out, stpcpy(at, "}}"));
    }
}

void feature_text_start_csv(struct feature_text *text, GString *out) {
    bool points_say_all = !text->is_chosen && text->outline->geometry == GEOMETRY_POINTS &&
                          g_ptr_array_find_with_equal_func(text->names, "lon", g_str_equal, NULL);
    if (text->has_geometry && !points_say_all) {
        text->has_wkt = true;
        g_ptr_array_add(text->names, GEOMETRY_FIELD);
    }
    csv_write_header(out, 0, text->names);
}

/* Fills a column whose text it appends to `heap`. */
static void spell_geometries(const struct features *features, struct column *column,
                             GString *heap) {
    const struct batch *batch = features->batch;
    const struct column *geometries = batch_field(batch, GEOMETRY_FIELD);
    for (size_t row = 0; row < batch->count; row++) {
        struct error none;
        size_t start = heap->len;
        const struct shape *kept = features->shapes ? features->shapes[row] : NULL;
        struct shape *made = kept ? NULL : shape_of_row(batch, geometries, row, &none);
        if (kept || made)
            shape_write_wkt(heap, kept ? kept : made);
        column->tags[row] = heap->len > start ? VALUE_TEXT : VALUE_NULL;
        column->cells[row] = start | (uint64_t)(heap->len - start) << 32;
        shape_free(made);
    }
}

void feature_text_write_csv(struct feature_text *text, GString *out,
                            const struct features *features) {
    struct batch batch = *features->batch;
    if (!text->has_wkt) {
        csv_write_chosen(out, &batch, text->names);
        return;
    }
    g_autoptr(GString) heap = g_string_new_len(batch.heap.bytes, (gssize)batch.heap.length);
    g_autofree uint8_t *tags = g_new(uint8_t, batch.count);
    g_autofree uint64_t *cells = g_new(uint64_t, batch.count);
    g_autofree struct column *columns = g_new(struct column, batch.field_count + 1);
    size_t count = 0;
    for (size_t i = 0; i < batch.field_count; i++)
        if (strcmp(batch.fields[i].name, GEOMETRY_FIELD) != 0)
            columns[count++] = batch.fields[i];
    columns[count] = (struct column){GEOMETRY_FIELD, tags, cells};
    spell_geometries(features, &columns[count], heap);
    batch.fields = columns;
    batch.field_count = count + 1;
    batch.heap = buffer_text(heap);
    csv_write_chosen(out, &batch, text->names);
}
