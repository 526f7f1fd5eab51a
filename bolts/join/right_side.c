#include "bolts/join/right_side.h"

#include "bolts/common/distance.h"
#include "core/names.h"
#include "core/time.h"
#include "filter/filter.h"
#include "formats/features.h"
#include "formats/format.h"
#include "geo/mend.h"
#include "store/scan.h"

struct loader {
    const struct right_options *options;
    bool wants_fields;
    struct right_side *right;
    struct filter *filter;
    struct evaluator *evaluator;
    GStrv kept_fields;
    GHashTable *seen_fields;
    GString *scratch;
    const char *name; /* For messages. */
    size_t features_read;
    struct right_feature feature; /* That is being added. */
};

static void add_cell(struct loader *loader, const char *name, struct value value) {
    struct right_side *right = loader->right;
    if (tag_is_in_heap(value.tag))
        value.text.bytes =
            g_string_chunk_insert_len(right->texts, value.text.bytes, (gssize)value.text.length);
    g_string_append(g_string_assign(loader->scratch, loader->options->prefix), name);
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(right->name_indexes, loader->scratch->str));
    if (!number) {
        g_ptr_array_add(right->names, g_strdup(loader->scratch->str));
        number = right->names->len;
        g_hash_table_insert(right->name_indexes, right->names->pdata[number - 1],
                            GUINT_TO_POINTER(number));
    }
    g_array_append_vals(right->cells, &(struct right_cell){number - 1, value}, 1);
    loader->feature.cell_count++;
    loader->feature.text_bytes += value.text.length;
}

static void add_if_kept(struct loader *loader, const char *name, struct value value) {
    if (value.tag != VALUE_ABSENT &&
        (!loader->kept_fields || g_strv_contains((const char **)loader->kept_fields, name)))
        add_cell(loader, name, value);
}

/* Short text stays in its cell, and so needs no padding. */
static struct value stored_value(const struct batch *batch, const struct column *column,
                                 size_t row) {
    return tag_is_in_heap(column->tags[row])
               ? column_value(batch, column, row)
               : (struct value){column->tags[row], (int64_t)column->cells[row]};
}

static void add_core_cells(struct loader *loader, const struct batch *batch, size_t row) {
    char time[TIME_TEXT_BYTES];
    add_cell(loader, "index", value_decimal((int64_t)(loader->features_read + row), 0));
    if (batch->parts & PART_TRACK)
        add_if_kept(loader, "id", stored_value(batch, &batch->ids, row));
    if ((batch->parts & PART_TRACK) && batch->times_ms[row] != TIME_NONE)
        add_if_kept(loader, "t",
                    value_text(text_between(time, time_write(time, batch->times_ms[row]))));
    if ((batch->parts & PART_POINT) && point_is_set(batch->points[row])) {
        add_if_kept(loader, "lon", degrees_value(batch->points[row].lon_e7));
        add_if_kept(loader, "lat", degrees_value(batch->points[row].lat_e7));
    }
}

static void add_cells(struct loader *loader, const struct batch *batch, size_t row) {
    add_core_cells(loader, batch, row);
    for (const struct column *field = batch->fields; field < batch->fields + batch->field_count;
         field++)
        if (field->tags[row] != VALUE_ABSENT && strcmp(field->name, GEOMETRY_FIELD) != 0)
            add_if_kept(loader, strcmp(field->name, "index") == 0 ? "source_index" : field->name,
                        stored_value(batch, field, row));
    if (!loader->options->keeps_geometry)
        return;
    g_autoptr(GString) geometry = g_string_new(NULL);
    shape_write_geojson(geometry, loader->feature.shape);
    add_cell(loader, GEOMETRY_FIELD, (struct value){VALUE_JSON, .text = buffer_text(geometry)});
}

static bool read_radius(const struct batch *batch, size_t row, double *radius_m,
                        struct error *error) {
    const struct column *column = batch_field(batch, "radius");
    struct value value = column ? column_value(batch, column, row) : (struct value){VALUE_ABSENT};
    int64_t radius_mm = 0;
    if (!value_is_missing(&value) && (!value_rescale(&value, 3, &radius_mm) || radius_mm < 0))
        return error_set(error, ERROR_INPUT, "its radius must be a number of metres");
    *radius_m = fmin((double)radius_mm / METRE_MM, FARTHEST_M);
    return true;
}

static bool add_feature(struct loader *loader, const struct batch *batch, size_t row,
                        struct shape **shape, uint32_t key, struct error *error) {
    struct right_feature *feature = &loader->feature;
    *feature = (struct right_feature){*shape, .first_cell = loader->right->cells->len, .key = key};
    if ((*shape)->type == SHAPE_POINT && !read_radius(batch, row, &feature->radius_m, error))
        return error_prefix(error, "%s: feature %zu", loader->name, loader->features_read + row);
    if (loader->wants_fields)
        add_cells(loader, batch, row);
    g_array_append_vals(loader->right->features, feature, 1);
    *shape = NULL;
    return true;
}

static bool take_features(void *context, const struct batch *batch, struct shape **shapes,
                          struct error *error) {
    struct loader *loader = context;
    g_autofree uint32_t *rows = g_new0(uint32_t, batch->count);
    size_t count =
        loader->evaluator ? evaluator_select(loader->evaluator, batch, rows) : batch->count;
    g_autofree uint32_t *keys = g_new0(uint32_t, batch->count);
    bool are_taken = true;
    if (loader->right->keys)
        key_table_number(loader->right->keys, batch,
                         join_key_names(loader->options->keys, SIDE_RIGHT), keys);
    for (size_t i = 0; i < count && are_taken; i++) {
        size_t row = loader->evaluator ? rows[i] : i;
        are_taken = !shapes[row] || add_feature(loader, batch, row, &shapes[row], keys[row], error);
    }
    for (size_t i = 0; i < batch->field_count; i++)
        if (!g_hash_table_contains(loader->seen_fields, batch->fields[i].name))
            g_hash_table_add(loader->seen_fields, g_strdup(batch->fields[i].name));
    for (size_t row = 0; row < batch->count; row++)
        shape_free(shapes[row]);
    loader->features_read += batch->count;
    return are_taken;
}

static bool take_stored(struct loader *loader, const struct batch *batch, struct error *error) {
    g_autofree struct shape **shapes = g_new0(struct shape *, batch->count);
    const struct column *geometries = batch_field(batch, GEOMETRY_FIELD);
    struct mender *mender = mender_new();
    for (size_t row = 0; row < batch->count; row++)
        if (!(shapes[row] = shape_of_row(batch, geometries, row, error)) ||
            !mender_mend(mender, &shapes[row], &(struct mending){0}, error)) {
            log_line("%s: record %zu is left out: %s", loader->name, loader->features_read + row,
                     error->message);
            g_clear_pointer(&shapes[row], shape_free);
        }
    mender_free(mender);
    return take_features(loader, batch, shapes, error);
}

/* The plan takes over the filter, so that the index does the selecting. */
static bool read_history(struct loader *loader, struct error *error) {
    g_autoptr(shared_history) history = history_open(loader->options->path, false, error);
    struct scan_plan plan = {0};
    bool is_read =
        history && scan_plan_make(&plan, history, g_steal_pointer(&loader->filter), error);
    if (is_read && plan.filter && plan.view.listing->segments->len > 0)
        is_read =
            filter_check_fields(plan.filter, (void *)plan.view.listing->fields->pdata, error) ||
            error_prefix(error, "right filter");
    struct scan *scan = is_read ? scan_new(&plan, (struct scan_request){PART_REPORT}) : NULL;
    for (const struct batch *batch; is_read && (is_read = scan_next(scan, &batch, error)) && batch;)
        is_read = take_stored(loader, batch, error);
    scan_free(scan);
    scan_plan_destroy(&plan);
    return is_read;
}

static bool read_file(struct loader *loader, struct error *error) {
    const struct right_options *options = loader->options;
    struct source *source = source_open(options->path, options->read.encoding, error);
    return source && features_read(source, &options->read,
                                   (struct feature_visitor){loader, take_features}, error);
}

static bool read_records(struct loader *loader, struct sort *records, struct error *error) {
    const struct batch *batch;
    while (sort_next(records, &batch, error))
        if (!batch || !take_stored(loader, batch, error))
            return !batch;
    return false;
}

static bool read_all(struct loader *loader, struct sort *records, struct error *error) {
    if (!records && history_is_meant(loader->options->path))
        return read_history(loader, error);
    loader->evaluator = loader->filter ? evaluator_new(loader->filter) : NULL;
    return records ? read_records(loader, records, error) : read_file(loader, error);
}

static bool check_names(const struct loader *loader, struct error *error) {
    g_autofree const char **known =
        (const char **)g_hash_table_get_keys_as_array(loader->seen_fields, NULL);
    if (loader->features_read == 0)
        return true;
    if (loader->filter && !filter_check_fields(loader->filter, known, error))
        return error_prefix(error, "right filter");
    for (char **name = loader->kept_fields; name && *name; name++)
        if (!name_is_reserved(*name) && !g_str_has_suffix(*name, "index") &&
            !choice_find(known, *name, &(int){0}, error))
            return error_prefix(error, "right field \"%.60s\"", *name);
    const struct join_keys *keys = loader->options->keys;
    for (char **name = keys ? keys->names[SIDE_RIGHT] : NULL; name && *name; name++)
        if (!name_is_reserved(*name) && !choice_find(known, *name, &(int){0}, error))
            return error_prefix(error, "right key \"%.60s\"", *name);
    return true;
}

struct right_side *right_side_gather(const struct right_options *options, bool wants_fields,
                                     struct sort *records, struct error *error) {
    struct filter *filter = options->filter ? filter_parse(text_of(options->filter), error) : NULL;
    if (options->filter && !filter) {
        error_prefix(error, "right filter");
        return NULL;
    }
    struct right_side *right = g_new(struct right_side, 1);
    *right = (struct right_side){g_array_new(FALSE, FALSE, sizeof(struct right_feature)),
                                 g_array_new(FALSE, FALSE, sizeof(struct right_cell)),
                                 names_new_owning(),
                                 g_strconcat(options->prefix, GEOMETRY_FIELD, NULL),
                                 g_hash_table_new(g_str_hash, g_str_equal),
                                 g_string_chunk_new(1 << 16),
                                 options->keys ? join_keys_new_table(options->keys) : NULL};
    g_auto(GStrv) kept_fields = options->fields ? name_list_split(options->fields) : NULL;
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) scratch = g_string_new(NULL);
    struct loader loader = {options, wants_fields, right,
                            filter,  NULL,         kept_fields,
                            seen,    scratch,      records ? "the right stream" : options->path};
    if (!read_all(&loader, records, error) || !check_names(&loader, error))
        g_clear_pointer(&right, right_side_free);
    else if (right_count(right) == 0)
        log_line("%s: the right side has no features, so nothing will match", loader.name);
    evaluator_free(loader.evaluator);
    filter_free(loader.filter);
    return right;
}

struct right_side *right_side_load(const struct right_options *options, bool wants_fields,
                                   struct error *error) {
    return right_side_gather(options, wants_fields, NULL, error);
}

void right_side_find_keys(const struct right_side *right, const struct batch *left,
                          const char *const *names, uint32_t *keys) {
    static GMutex lock; /* Even a search uses the table's scratch space. */
    g_mutex_lock(&lock);
    key_table_find(right->keys, left, names, keys);
    g_mutex_unlock(&lock);
}

void right_side_free(struct right_side *right) {
    if (!right)
        return;
    for (size_t i = 0; i < right_count(right); i++)
        shape_free(right_feature(right, i)->shape);
    g_array_unref(right->features);
    g_array_unref(right->cells);
    g_hash_table_unref(right->name_indexes);
    g_ptr_array_unref(right->names);
    g_string_chunk_free(right->texts);
    key_table_free(right->keys);
    g_free(right->geometry_name);
    g_free(right);
}

#define AT(member) offsetof(struct right_options, member)

const struct option_spec right_option_table[] = {
    {"right_filter", OPTION_TEXT, AT(filter), .placeholder = "CQL",
     .help = "Which features of the right side take part."},
    {"right_fields", OPTION_TEXT, AT(fields), .placeholder = "NAME,...",
     .help = "Which of their fields a pair gets, beside their index. By default all."},
    {"right_geometry", OPTION_FLAG, AT(keeps_geometry), .help = "It gets their geometry too."},
    {"right_prefix", OPTION_TEXT, AT(prefix), .placeholder = "TEXT", .default_text = "right_",
     .help = "What goes in front of those fields' names."},
    {"right_format", OPTION_CUSTOM, AT(read.format), .parse = format_parse, .placeholder = "FORMAT",
     .help = "The right file's format. By default it is recognised."},
    {"right_id", OPTION_TEXT, AT(read.role_names[ROLE_ID]), .placeholder = "NAME",
     .help = "The right file's field for the id, where no usual name fits."},
    {"right_time", OPTION_TEXT, AT(read.role_names[ROLE_TIME]), .placeholder = "NAME",
     .help = "Its field for the time."},
    {"right_lon", OPTION_TEXT, AT(read.role_names[ROLE_LON]), .placeholder = "NAME",
     .help = "Its field for the longitude."},
    {"right_lat", OPTION_TEXT, AT(read.role_names[ROLE_LAT]), .placeholder = "NAME",
     .help = "Its field for the latitude."},
    {0},
};
