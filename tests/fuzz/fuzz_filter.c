/* A filter in any language. One that parses is run on rows of many kinds, where the fast ways of
 * selecting must agree with each row's own truth. */
#include "core/builder.h"
#include "filter/compiled.h"
#include "tests/fuzz/support.h"

enum {
    ROWS = 8
};

#define PADDED(tag, bytes)                                                                         \
    {                                                                                              \
        tag, 0, {                                                                                  \
            bytes "        ", sizeof bytes - 1                                                     \
        }                                                                                          \
    }

static const struct batch *sample_batch(void) {
    static const struct value values[ROWS] = {
        {VALUE_NULL},
        {VALUE_BOOLEAN, 1},
        {VALUE_DECIMAL, 7},
        {VALUE_DECIMAL + DECIMAL_DIGITS, -999999999999999999},
        PADDED(VALUE_TEXT, "Été"),
        PADDED(VALUE_TEXT, "2020-06-30"),
        PADDED(VALUE_NUMERAL, "1e300"),
        PADDED(VALUE_JSON, "[1,\"a\\n\",[null],{}]"),
    };
    static const struct value shape = PADDED(
        VALUE_JSON, "{\"type\":\"Polygon\",\"coordinates\":[[[0,0],[4,4],[4,0],[0,4],[0,0]]]}");
    static const struct point points[ROWS - 1] = {
        {0, 0}, {LON_MAX_E7, LAT_MAX_E7}, {-LON_MAX_E7, 0}, {DEGREE_E7, DEGREE_E7}, {1, -1}};
    static const int64_t times_ms[ROWS] = {TIME_NONE, TIME_MIN_MS, TIME_MAX_MS, ARRIVAL_MS};
    static struct builder builder;
    struct batch *batch = &builder.batch;
    if (batch->count > 0)
        return batch;
    builder_init(&builder, PART_REPORT, ROWS);
    builder_field(&builder, "a");
    builder_field(&builder, GEOMETRY_FIELD);
    for (size_t row = 0; row < ROWS; batch->count = ++row) {
        batch->points[row] = row < ROWS - 1 ? points[row] : POINT_NONE;
        batch->times_ms[row] = times_ms[row];
        builder_set(&builder, &batch->ids, &values[row ? 4 + row % 2 : 0]);
        builder_set(&builder, &batch->fields[0], &values[row]);
        builder_set(&builder, &batch->fields[1], row < ROWS - 1 ? &values[0] : &shape);
    }
    return batch;
}

static void check_filter(const struct filter *filter, const struct batch *batch) {
    g_autofree const struct column **fields =
        g_new0(const struct column *, filter->field_count + 1);
    for (size_t i = 0; i < filter->field_count; i++)
        fields[i] = batch_field(batch, filter->fields[i]);
    struct scope scope = {batch, batch_field(batch, GEOMETRY_FIELD), fields};
    struct evaluator *evaluator = evaluator_new(filter);
    uint32_t rows[ROWS];
    size_t count = evaluator_select(evaluator, batch, rows), next = 0;
    for (size_t row = 0; row < ROWS; row++) {
        bool is_selected = next < count && rows[next] == row;
        next += is_selected;
        struct datum truth = scope_evaluate(&scope, filter->root, row);
        /* GEOS has its own views of invalid polygons. */
        g_assert(is_selected == datum_is(&truth, true) || filter_reads_geometry(filter));
        struct point point = batch->points[row];
        struct filter_region region = {{point.lon_e7, point.lat_e7, point.lon_e7, point.lat_e7},
                                       batch->times_ms[row],
                                       batch->times_ms[row]};
        if (!point_is_set(point))
            continue;
        g_assert(evaluator_judge(evaluator, &region) != (is_selected ? FILTER_NONE : FILTER_ALL));
        g_assert(!is_selected || filter_bounds(filter).box_count > 0);
    }
    evaluator_free(evaluator);
    scope_destroy(&scope);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    struct error error;
    struct filter *filter = filter_parse(input_text(bytes, length), &error);
    if (filter)
        check_filter(filter, sample_batch());
    if (!filter || !filter_check_fields(filter, (const char *[]){"a", NULL}, &error))
        g_assert(error.kind == ERROR_CONFIG && !strchr(error.message, '\n') &&
                 g_utf8_validate(error.message, -1, NULL));
    filter_free(filter);
    return 0;
}
