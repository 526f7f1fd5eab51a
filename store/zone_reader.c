/* Names the features of a file, and gathers them into zones. */
#include "store/zone_reader.h"

#include "core/builder.h"
#include "core/limits.h"
#include "core/names.h"
#include "core/time.h"

struct reader {
    const struct zone_options *options;
    const char *source_name;
    struct filter *filter;
    struct evaluator *evaluator;
    GHashTable *fields; /* All that there have been, if they are to be checked. */
    GPtrArray *zones;
    GHashTable *by_name;
    struct builder feature;
    size_t features_read, numbered, bytes;
};

static bool name_feature(struct reader *reader, size_t index, struct error *error) {
    const struct zone_options *options = reader->options;
    struct batch *feature = &reader->feature.batch;
    char name[LIMIT_ID_BYTES + SHORT_TEXT_BYTES] = "";
    struct value value = options->name         ? value_text(text_of(options->name))
                         : options->name_field ? feature_property(feature, options->name_field)
                                               : column_value(feature, &feature->ids, 0);
    if (value_is_missing(&value) && !options->name_field)
        value = feature_property(feature, "name");
    if (value_is_missing(&value) && options->needs_names)
        return error_set(error, ERROR_INPUT, "it needs an id, or the property name");
    reader->numbered += value_is_missing(&value);
    if (value_is_missing(&value))
        value = value_decimal((int64_t)index, 0);
    if (value_is_decimal(&value))
        value.text = value_spell_decimal(&value, name);
    else if (value.tag == VALUE_BOOLEAN || value.text.length - 1 >= LIMIT_ID_BYTES ||
             !g_utf8_validate_len(value.text.bytes, value.text.length, NULL))
        return error_set(error, ERROR_INPUT, "a zone's name must be text of 1 to %d bytes",
                         LIMIT_ID_BYTES);
    value = value_text(
        (struct text){memmove(name, value.text.bytes, value.text.length), value.text.length});
    feature->count = 0;
    builder_set(&reader->feature, &feature->ids, &value);
    feature->count = 1;
    return true;
}

static void give_radius(struct reader *reader) {
    struct builder *feature = &reader->feature;
    struct value own = feature_property(&feature->batch, "radius"),
                 radius = value_decimal(llround(reader->options->radius_m * 1000), 3);
    if (reader->options->radius_m == 0 || !value_is_missing(&own))
        return;
    size_t column = builder_field(feature, "radius");
    feature->batch.count = 0;
    builder_set(feature, &feature->batch.fields[column], &radius);
    feature->batch.count = 1;
}

static bool take_feature(struct reader *reader, const struct batch *batch, size_t row,
                         struct shape **shapes, struct error *error) {
    const struct batch *feature = &reader->feature.batch;
    builder_reset(&reader->feature);
    builder_append(&reader->feature, batch, NULL, row, 1);
    feature->times_ms[0] = TIME_NONE;
    if (!name_feature(reader, reader->features_read + row, error))
        return error_prefix(error, "feature %zu", reader->features_read + row);
    if (shapes[row] && (shapes[row]->type == SHAPE_POINT || shapes[row]->type == SHAPE_MULTI_POINT))
        give_radius(reader);
    if ((reader->bytes += builder_bytes(&reader->feature)) > reader->options->most_bytes - 1)
        return error_set(error, ERROR_INPUT,
                         "these are too many zones at once; send them in parts");
    struct text id = column_value(feature, &feature->ids, 0).text;
    g_autofree char *name = g_strndup(id.bytes, id.length);
    struct zone *zone = g_hash_table_lookup(reader->by_name, name);
    if (!zone) {
        g_ptr_array_add(reader->zones, zone = zone_new(id));
        g_hash_table_insert(reader->by_name, zone->name, zone);
    }
    return zone_add_feature(zone, feature, g_steal_pointer(&shapes[row]), error);
}

static bool take_features(void *context, const struct batch *batch, struct shape **shapes,
                          struct error *error) {
    struct reader *reader = context;
    g_autofree uint32_t *rows = g_new0(uint32_t, batch->count);
    size_t count =
        reader->evaluator ? evaluator_select(reader->evaluator, batch, rows) : batch->count;
    bool are_taken = true;
    for (size_t i = 0; i < count && are_taken; i++) {
        size_t row = reader->evaluator ? rows[i] : i;
        are_taken = take_feature(reader, batch, row, shapes, error);
    }
    for (size_t row = 0; row < batch->count; row++)
        shape_free(shapes[row]);
    for (size_t i = 0; i < batch->field_count; i++)
        g_hash_table_add(reader->fields, g_strdup(batch->fields[i].name));
    reader->features_read += batch->count;
    return are_taken || error_prefix(error, "%s", reader->source_name);
}

static bool check_names(const struct reader *reader, struct error *error) {
    const char *name_field = reader->options->name_field;
    g_autofree const char **known =
        (const char **)g_hash_table_get_keys_as_array(reader->fields, NULL);
    qsort(known, g_hash_table_size(reader->fields), sizeof *known, names_compare);
    if (reader->features_read == 0)
        return true;
    if (reader->filter && !filter_check_fields(reader->filter, known, error))
        return error_prefix(error, "--zone-filter");
    if (reader->numbered > 0 && name_field && strcmp(name_field, "id") != 0 &&
        !choice_find(known, name_field, &(int){0}, error))
        return error_prefix(error, "--zone-name");
    if (reader->numbered > 0)
        log_line(
            "%s: %zu zones have no %s, so each is named by its index; --zone-name names a property",
            reader->source_name, reader->numbered, name_field ? name_field : "id or name");
    return true;
}

GPtrArray *zones_read(struct source *source, const struct zone_options *options,
                      struct error *error) {
    g_autofree char *name = g_strdup(source_name(source));
    struct reader reader = {
        options, name,
        .filter = options->filter ? filter_parse(text_of(options->filter), error) : NULL};
    if (options->filter && !reader.filter) {
        source_close(source);
        error_prefix(error, "--zone-filter");
        return NULL;
    }
    reader.evaluator = reader.filter ? evaluator_new(reader.filter) : NULL;
    reader.fields = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    reader.zones = g_ptr_array_new_with_free_func(zone_release);
    reader.by_name = g_hash_table_new(g_str_hash, g_str_equal);
    builder_init(&reader.feature, PART_REPORT, 1);
    if (!features_read(source, &(struct read_options){0},
                       (struct feature_visitor){&reader, take_features, true, options->warnings},
                       error) ||
        !check_names(&reader, error))
        g_clear_pointer(&reader.zones, g_ptr_array_unref);
    builder_destroy(&reader.feature);
    g_hash_table_unref(reader.by_name);
    g_hash_table_unref(reader.fields);
    evaluator_free(reader.evaluator);
    filter_free(reader.filter);
    return reader.zones;
}

#define AT(member) offsetof(struct zone_options, member)

const struct option_spec zone_option_table[] = {
    {"zone_name", OPTION_TEXT, AT(name_field), .placeholder = "PROPERTY",
     .help = "What names a zone. By default its feature's id, else its name, else its index."},
    {"zone_filter", OPTION_TEXT, AT(filter), .placeholder = "CQL",
     .help = "Which features of the file are zones."},
    {"radius", OPTION_REAL, AT(radius_m), .max = ZONE_MOST_METRES, .placeholder = "METRES",
     .help = "Makes circles of the points that have no radius of their own."},
    {0},
};
