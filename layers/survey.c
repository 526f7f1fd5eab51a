#include "layers/survey.h"

#include "core/row_order.h"
#include "core/time.h"
#include "formats/features.h"
#include "geo/shape.h"

#define SHORT_TEXT_TAGS                                                                            \
    (TAG_BIT(VALUE_SHORT_TEXT + SHORT_TEXT_BYTES + 1) - TAG_BIT(VALUE_SHORT_TEXT))
#define FRACTION_TAGS (UINT64_MAX << (VALUE_DECIMAL + 1))

struct survey *survey_new(void) {
    struct survey *survey = g_new(struct survey, 1);
    *survey = (struct survey){.is_counted = true,
                              .extent = EXTENT_EMPTY,
                              .first_ms = TIME_MAX_MS,
                              .last_ms = TIME_MIN_MS,
                              .names = g_ptr_array_new_with_free_func(g_free),
                              .types = g_hash_table_new(g_str_hash, g_str_equal)};
    return survey;
}

void survey_free(void *pointer) {
    struct survey *survey = pointer;
    g_hash_table_unref(survey->types);
    g_ptr_array_unref(survey->names);
    g_free(survey);
}

static unsigned types_of(const struct survey *survey, const char *name) {
    return GPOINTER_TO_UINT(g_hash_table_lookup(survey->types, name));
}

static void add_types(struct survey *survey, const char *name, unsigned types) {
    void *kept_name, *known = NULL;
    if (!g_hash_table_lookup_extended(survey->types, name, &kept_name, &known))
        g_ptr_array_add(survey->names, kept_name = g_strdup(name));
    g_hash_table_insert(survey->types, kept_name,
                        GUINT_TO_POINTER(GPOINTER_TO_UINT(known) | types));
}

void survey_add_field(struct survey *survey, const char *name, uint64_t tags) {
    static const uint64_t tags_by_type[] = {
        [FIELD_TEXT] = TAG_BIT(VALUE_TEXT) | SHORT_TEXT_TAGS,
        [FIELD_INTEGER] = TAG_BIT(VALUE_DECIMAL),
        [FIELD_REAL] = TAG_BIT(VALUE_NUMERAL) | FRACTION_TAGS,
        [FIELD_BOOLEAN] = TAG_BIT(VALUE_BOOLEAN),
        [FIELD_INSTANT] = TAG_BIT(VALUE_INSTANT),
        [FIELD_JSON] = TAG_BIT(VALUE_JSON),
    };
    unsigned types = 0;
    for (unsigned type = 0; type < G_N_ELEMENTS(tags_by_type); type++)
        types |= (unsigned)((tags & tags_by_type[type]) != 0) << type;
    if (strcmp(name, GEOMETRY_FIELD) != 0)
        add_types(survey, name, types);
    else
        survey->has_geometry_field = true;
}

void survey_add_box(struct survey *survey, struct box box) {
    extent_add_points(&survey->extent,
                      (struct point[]){{box.west_e7, box.south_e7}, {box.east_e7, box.north_e7}},
                      2);
}

void survey_add_times(struct survey *survey, int64_t first_ms, int64_t last_ms) {
    if (first_ms == TIME_NONE)
        return;
    survey->first_ms = MIN(survey->first_ms, first_ms);
    survey->last_ms = MAX(survey->last_ms, last_ms);
}

/* Whole numbers of 19 digits are kept as written, and a real number would round them. */
static bool fits_64_bits(struct text numeral) {
    char spelling[DECIMAL_TEXT_BYTES] = "";
    return numeral.length < sizeof spelling &&
           g_ascii_string_to_signed(memcpy(spelling, numeral.bytes, numeral.length), 10, INT64_MIN,
                                    INT64_MAX, NULL, NULL);
}

static uint64_t tags_of(const struct batch *batch, const struct column *column) {
    uint64_t tags = 0;
    for (size_t row = 0; row < batch->count; row++)
        tags |= TAG_BIT(column->tags[row] == VALUE_NUMERAL &&
                                fits_64_bits(heap_text(batch, column->cells[row]))
                            ? VALUE_DECIMAL
                            : column->tags[row]);
    return tags;
}

static void add_geometries(struct survey *survey, struct features features) {
    const struct batch *batch = features.batch;
    const struct column *geometries = batch_field(batch, GEOMETRY_FIELD);
    bool has_points = false;
    if (batch->parts & PART_POINT)
        extent_add_points(&survey->extent, batch->points, batch->count);
    for (size_t row = 0; row < batch->count; row++) {
        if (!geometries || geometries->tags[row] != VALUE_JSON) {
            has_points |= (batch->parts & PART_POINT) && point_is_set(batch->points[row]);
            continue;
        }
        struct error unused;
        struct shape *parsed =
            features.shapes ? NULL : shape_of_row(batch, geometries, row, &unused);
        const struct shape *shape = features.shapes ? features.shapes[row] : parsed;
        if (shape && !shape_is_empty(shape)) {
            survey->shape_types |= 1u << shape->type;
            survey_add_box(survey, box_of_envelope(shape->envelope));
        }
        shape_free(parsed);
    }
    survey->shape_types |= (unsigned)has_points << SHAPE_POINT;
}

void survey_add_features(struct survey *survey, struct features features) {
    const struct batch *batch = features.batch;
    survey->parts |= batch->parts;
    survey->count += batch->count;
    for (size_t row = 0; (batch->parts & PART_TRACK) && row < batch->count; row++) {
        survey->has_ids |= row_has_id(batch, row);
        survey_add_times(survey, batch->times_ms[row], batch->times_ms[row]);
    }
    for (size_t i = 0; i < batch->field_count; i++) {
        uint64_t tags = tags_of(batch, &batch->fields[i]);
        if (tags > TAG_BIT(VALUE_ABSENT))
            survey_add_field(survey, batch->fields[i].name, tags);
    }
    add_geometries(survey, features);
}

void survey_add_survey(struct survey *survey, const struct survey *other) {
    survey->parts |= other->parts;
    survey->has_ids |= other->has_ids;
    survey->has_geometry_field |= other->has_geometry_field;
    survey->count += other->count;
    survey->shape_types |= other->shape_types;
    extent_merge(&survey->extent, &other->extent);
    survey_add_times(survey, other->first_ms, other->last_ms);
    for (guint i = 0; i < other->names->len; i++)
        add_types(survey, other->names->pdata[i], types_of(other, other->names->pdata[i]));
}

static enum field_type narrowest_type(unsigned types) {
    return types == (1u << FIELD_INTEGER | 1u << FIELD_REAL) ? FIELD_REAL
           : __builtin_popcount(types) == 1                  ? (enum field_type)__builtin_ctz(types)
                                                             : FIELD_TEXT;
}

static enum geometry_kind geometry_of(unsigned types) {
    return types == 0                                                      ? GEOMETRY_NONE
           : types == 1u << SHAPE_POINT                                    ? GEOMETRY_POINTS
           : !(types & ~(1u << SHAPE_LINE | 1u << SHAPE_MULTI_LINE))       ? GEOMETRY_LINES
           : !(types & ~(1u << SHAPE_POLYGON | 1u << SHAPE_MULTI_POLYGON)) ? GEOMETRY_POLYGONS
                                                                           : GEOMETRY_MIXED;
}

struct layer_outline survey_outline(const struct survey *survey, const struct layer *layer) {
    enum {
        CORE_FIELDS = 4
    };
    unsigned parts = survey->parts & PART_ALL;
    /* While it is empty, a layer of reports expects points, and any other may get any shape. */
    unsigned shape_types = survey->shape_types || !(parts & PART_POINT) ? survey->shape_types
                           : layer->is_timed                            ? 1u << SHAPE_POINT
                                                                        : 1u << SHAPE_COLLECTION;
    bool has_times = layer->is_timed && survey->first_ms <= survey->last_ms;
    struct layer_field *fields = g_new(struct layer_field, CORE_FIELDS + survey->names->len);
    size_t count = 0;
    /* Reports may yet come with an id and a time. Other records show only what they have had. */
    bool awaits_reports = (parts & PART_POINT) && !layer->is_static;
    if ((parts & PART_TRACK) && (survey->has_ids || awaits_reports))
        fields[count++] = (struct layer_field){"id", FIELD_TEXT};
    if ((parts & PART_TRACK) && layer->is_timed && (has_times || awaits_reports))
        fields[count++] = (struct layer_field){"t", FIELD_INSTANT};
    if ((parts & PART_POINT) && (shape_types & 1u << SHAPE_POINT)) {
        fields[count++] = (struct layer_field){"lon", FIELD_REAL};
        fields[count++] = (struct layer_field){"lat", FIELD_REAL};
    }
    for (guint i = 0; i < survey->names->len; i++)
        fields[count++] = (struct layer_field){
            survey->names->pdata[i], narrowest_type(types_of(survey, survey->names->pdata[i]))};
    return (struct layer_outline){.parts = parts,
                                  .field_count = count,
                                  .fields = fields,
                                  .geometry = geometry_of(shape_types),
                                  .has_geometry_field = survey->has_geometry_field,
                                  .is_counted = survey->is_counted,
                                  .count = survey->count,
                                  .bounds = extent_is_empty(&survey->extent)
                                                ? (struct box){0}
                                                : extent_bounds(&survey->extent),
                                  .first_ms = has_times ? survey->first_ms : TIME_NONE,
                                  .last_ms = has_times ? survey->last_ms : TIME_NONE};
}
