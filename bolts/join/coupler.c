#include "bolts/join/coupler.h"

#include "bolts/common/field_watch.h"
#include "bolts/common/table.h"
#include "bolts/common/views.h"
#include "core/names.h"
#include "core/time.h"
#include "formats/roles.h"

enum {
    FULL_TEXT_BYTES = 512 << 10,
    FULL_CELLS = 32 * BATCH_ROWS,
};

struct coupler {
    const struct join_config *config;
    struct task *task;
    struct calculator *calculator;
    struct evaluator *evaluator;
    struct field_watch *watch;
    struct builder out, passed;
    GArray *view_fields;
    GString *name;
    uint32_t scratch[BATCH_ROWS];
};

struct coupler *coupler_new(const struct join_config *config, struct task *task) {
    struct coupler *coupler = g_new(struct coupler, 1);
    unsigned parts = task_facts(task)->output_parts;
    bool calculates = *formulas_names(config->formulas) && (parts || config->pair_filter);
    *coupler = (struct coupler){config,
                                task,
                                calculates ? calculator_new(config->formulas) : NULL,
                                config->pair_filter ? evaluator_new(config->pair_filter) : NULL,
                                field_watch_new(task, (const char *const *)config->named_of_pairs),
                                .view_fields = g_array_new(FALSE, FALSE, sizeof(struct column)),
                                g_string_new(NULL)};
    builder_init(&coupler->passed, parts, 1);
    if (calculates || config->pair_filter)
        parts |= PART_FIELDS | (join_side_parts(config, task, SIDE_LEFT) & PART_REPORT);
    builder_init(&coupler->out, parts, 1);
    return coupler;
}

void coupler_free(struct coupler *coupler) {
    calculator_free(coupler->calculator);
    evaluator_free(coupler->evaluator);
    field_watch_free(coupler->watch);
    builder_destroy(&coupler->out);
    builder_destroy(&coupler->passed);
    g_array_unref(coupler->view_fields);
    g_string_free(coupler->name, TRUE);
    g_free(coupler);
}

static bool is_kept(const struct join_config *config, const char *name) {
    if (strcmp(name, GEOMETRY_FIELD) == 0)
        return config->uses_right_geometry;
    return !config->right_fields ||
           g_strv_contains((const char *const *)config->right_fields, name);
}

/* This must not depend on the right records, since each task has others. */
static bool is_taken(const void *context, const char *name) {
    const struct join_config *config = context;
    const char *prefix = config->right.prefix;
    return g_str_has_prefix(name, prefix) && !g_str_has_prefix(name, "source_") &&
           is_kept(config, name + strlen(prefix));
}

static void weigh(struct picks picks, size_t count, uint32_t *bytes) {
    const struct batch *batch = picks.batch;
    for (size_t field = 0; batch && batch->heap.length > 0 && field < batch->field_count; field++)
        for (size_t i = 0; i < count; i++)
            if (picks.rows[i] != NO_FEATURE &&
                tag_is_in_heap(batch->fields[field].tags[picks.rows[i]]))
                bytes[i] +=
                    (uint32_t)heap_text(batch, batch->fields[field].cells[picks.rows[i]]).length;
}

static size_t count_that_fit(struct coupler *coupler, struct picks left, struct picks right,
                             size_t count) {
    size_t fields =
        (left.batch ? left.batch->field_count : 0) + (right.batch ? right.batch->field_count : 0);
    count = MIN(count, MIN(BATCH_ROWS, 1 + FULL_CELLS / (1 + fields)));
    memset(coupler->scratch, 0, count * sizeof *coupler->scratch);
    weigh(left, count, coupler->scratch);
    weigh(right, count, coupler->scratch);
    size_t fitting = 0;
    for (size_t bytes = 0; fitting < count && bytes < FULL_TEXT_BYTES; fitting++)
        bytes += coupler->scratch[fitting];
    return fitting;
}

/* For right records that match nothing. A report must have a geometry, if only an empty one. */
static void add_blank_rows(struct builder *out, size_t count) {
    static const char nowhere[] = "{\"type\":\"GeometryCollection\",\"geometries\":[]}";
    struct batch *batch = &out->batch;
    builder_make_room(out, count);
    for (; batch->count < count; batch->count++) {
        size_t row = batch->count;
        if (batch->parts & PART_POINT)
            batch->points[row] = POINT_NONE;
        if ((batch->parts & PART_POINT) && (batch->parts & PART_FIELDS))
            table_set(out, builder_field(out, GEOMETRY_FIELD),
                      (struct value){VALUE_JSON, .text = text_of(nowhere)});
        if (batch->parts & PART_TRACK) {
            builder_set(out, &batch->ids, &(struct value){VALUE_ABSENT});
            batch->times_ms[row] = TIME_NONE;
            batch->flags[row] = REPORT_UNTIMED;
        }
        if (batch->parts & PART_ORDER)
            batch->positions[row] = batch->sources[row] = 0;
    }
}

static const char *right_name(struct coupler *coupler, const char *name) {
    return g_string_append(g_string_assign(coupler->name, coupler->config->right.prefix), name)
        ->str;
}

static size_t right_field(struct coupler *coupler, const char *name) {
    return builder_field(&coupler->out, right_name(coupler, name));
}

static void add_right_column(struct coupler *coupler, struct picks right, const char *name,
                             const struct column *from) {
    struct builder *out = &coupler->out;
    if (!is_kept(coupler->config, name))
        return;
    size_t field = right_field(coupler, name), count = out->batch.count;
    uint8_t *tags = out->batch.fields[field].tags;
    uint64_t *cells = out->batch.fields[field].cells;
    for (size_t i = 0; i < count; i++)
        if (right.rows[i] != NO_FEATURE) {
            tags[i] = from->tags[right.rows[i]];
            cells[i] = from->cells[right.rows[i]];
        }
    for (size_t i = 0; right.batch->heap.length > 0 && i < count; i++)
        if (right.rows[i] != NO_FEATURE && tag_is_in_heap(tags[i]))
            cells[i] = builder_store(out, heap_text(right.batch, cells[i]));
}

static struct value core_value(const struct batch *batch, const char *name, size_t row) {
    if (*name == 't')
        return value_instant(batch->times_ms[row]);
    struct point point = batch->points[row];
    return point_is_set(point) ? degrees_value(name[1] == 'o' ? point.lon_e7 : point.lat_e7)
                               : (struct value){VALUE_ABSENT};
}

static void add_right_core_field(struct coupler *coupler, struct picks right, const char *name) {
    struct batch *out = &coupler->out.batch;
    if (!name_is_core(name, right.batch->parts) || !is_kept(coupler->config, name))
        return;
    size_t field = right_field(coupler, name), count = out->count;
    for (out->count = 0; out->count < count; out->count++) {
        uint32_t row = right.rows[out->count];
        struct value value =
            row == NO_FEATURE ? (struct value){VALUE_ABSENT} : core_value(right.batch, name, row);
        if (!value_is_missing(&value))
            table_set(&coupler->out, field, value);
    }
}

static void add_right_points(struct coupler *coupler, struct picks right) {
    struct batch *out = &coupler->out.batch;
    size_t field = right_field(coupler, GEOMETRY_FIELD), count = out->count;
    for (out->count = 0; out->count < count; out->count++) {
        uint32_t row = right.rows[out->count];
        if (row == NO_FEATURE || out->fields[field].tags[out->count] == VALUE_JSON ||
            !point_is_set(right.batch->points[row]))
            continue;
        char text[64 + 2 * DECIMAL_TEXT_BYTES];
        char *at = stpcpy(text, "{\"type\":\"Point\",\"coordinates\":[");
        at = decimal_write_trimmed(at, right.batch->points[row].lon_e7, DEGREE_PLACES);
        at = decimal_write_trimmed(stpcpy(at, ","), right.batch->points[row].lat_e7, DEGREE_PLACES);
        table_set(&coupler->out, field,
                  (struct value){VALUE_JSON, .text = text_between(text, stpcpy(at, "]}"))});
    }
}

static void add_right_fields(struct coupler *coupler, struct picks right) {
    const struct batch *batch = right.batch;
    if (batch->parts & PART_TRACK)
        add_right_column(coupler, right, "id", &batch->ids);
    add_right_core_field(coupler, right, "t");
    add_right_core_field(coupler, right, "lon");
    add_right_core_field(coupler, right, "lat");
    for (size_t i = 0; i < batch->field_count; i++)
        add_right_column(coupler, right, batch->fields[i].name, &batch->fields[i]);
    if (coupler->config->uses_right_geometry && (batch->parts & PART_POINT))
        add_right_points(coupler, right);
}

static bool check_fields(const struct coupler *coupler, const char *const *known,
                         struct error *error) {
    const struct join_config *config = coupler->config;
    unsigned parts = field_watch_trusted_parts(coupler->watch);
    g_autoptr(GPtrArray) all = names_new();
    names_append(all, known);
    names_append(all, formulas_names(config->formulas));
    return (formulas_check_fields(config->formulas, parts, known, error) ||
            error_prefix(error, "field")) &&
           (!config->pair_filter ||
            filter_check_fields_of(config->pair_filter, parts, (void *)all->pdata, error) ||
            error_prefix(error, "filter"));
}

/* The pairs have a column for each right field, but only for those left ones that they use. */
static void watch_fields(struct coupler *coupler, struct batch left) {
    struct error hint;
    left.count = 0;
    field_watch_see(coupler->watch, &left);
    const char *const *known = field_watch_see(coupler->watch, &coupler->out.batch);
    if (known && !check_fields(coupler, known, &hint))
        log_line("join: so far, %s", hint.message);
}

static void emit(struct coupler *coupler) {
    const struct batch *batch = &coupler->out.batch;
    if (coupler->evaluator)
        batch = builder_refill(&coupler->passed, batch, coupler->scratch, 0,
                               evaluator_select(coupler->evaluator, batch, coupler->scratch));
    struct batch shown = *batch;
    if (coupler->config->uses_right_geometry && !coupler->config->right.keeps_geometry)
        shown = view_of_some(batch, coupler->view_fields,
                             (const char *[]){right_name(coupler, GEOMETRY_FIELD), NULL}, false);
    task_emit(coupler->task, &shown);
    builder_recycle(&coupler->out);
}

size_t coupler_emit(struct coupler *coupler, struct picks left, struct picks right, size_t count) {
    bool has_fields = coupler->out.batch.parts & PART_FIELDS;
    struct batch view = {0};
    count = has_fields ? count_that_fit(coupler, left, right, count) : MIN(count, BATCH_ROWS);
    if (left.batch) {
        view = displace_fields(left.batch, coupler->view_fields, is_taken, coupler->config);
        builder_append(&coupler->out, &view, left.rows, 0, count);
    } else {
        add_blank_rows(&coupler->out, count);
    }
    if (has_fields && right.batch)
        add_right_fields(coupler, right);
    if (has_fields && left.batch && right.batch && right.batch->count > 0)
        watch_fields(coupler, view);
    if (coupler->calculator)
        calculator_fill(coupler->calculator, &coupler->out, (struct shape_field){0});
    count = coupler->out.batch.count;
    emit(coupler);
    return count;
}

bool coupler_end(struct coupler *coupler, struct error *error) {
    const char *const *known = field_watch_end(coupler->watch);
    return !known || check_fields(coupler, known, error);
}
