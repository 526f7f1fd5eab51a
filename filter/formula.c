#include "filter/formula.h"

#include "core/limits.h"
#include "core/names.h"
#include "filter/compiled.h"
#include "filter/parse.h"
#include "filter/resolve.h"
#include "formats/geometry.h"
#include "formats/wkt.h"
#include "geo/mend.h"

struct formulas {
    GPtrArray *names, *fields;
    GPtrArray *expressions; /* Filters with no plan. */
};

static void free_expression(void *expression) {
    filter_free(expression);
}

static bool add_formula(struct formulas *formulas, struct text text, struct error *error) {
    bool has_name = text_count(text, '=') > 0;
    struct text given = text_trim(text_take_until(&text, '='));
    g_autofree char *name = g_strndup(given.bytes, given.length);
    if (!has_name || given.length - 1 >= LIMIT_FIELD_NAME_BYTES || !text_is_utf8(given))
        return error_set(error, ERROR_CONFIG, "\"%.60s\" must be NAME=EXPRESSION", name);
    struct filter *expression = g_new0(struct filter, 1);
    g_ptr_array_add(formulas->expressions, expression);
    expression->root = parse_expression(text, &expression->pool, error);
    if (!expression->root || !(strcmp(name, GEOMETRY_FIELD) == 0
                                   ? resolve_geometry
                                   : resolve_value)(expression->root, &expression->pool, error))
        return error_prefix(error, "%.60s", name);
    filter_survey(expression);
    for (size_t i = 0; i < expression->field_count; i++)
        if (!g_strv_contains(formulas_fields(formulas), expression->fields[i]))
            g_ptr_array_add(formulas->fields, (void *)expression->fields[i]);
    g_ptr_array_add(formulas->names, g_steal_pointer(&name));
    return true;
}

struct formulas *formulas_parse_any(const GPtrArray *texts, struct error *error) {
    struct formulas *formulas = g_new(struct formulas, 1);
    *formulas = (struct formulas){names_new_owning(), names_new(),
                                  g_ptr_array_new_with_free_func(free_expression)};
    for (guint i = 0; formulas && i < texts->len; i++)
        if (!add_formula(formulas, text_of(texts->pdata[i]), error))
            g_clear_pointer(&formulas, formulas_free);
    return formulas;
}

struct formulas *formulas_parse(const GPtrArray *texts, struct error *error) {
    struct formulas *formulas = formulas_parse_any(texts, error);
    for (guint i = 0; formulas && i < texts->len; i++) {
        const char *name = formulas_names(formulas)[i];
        if (name_is_reserved(name) && strcmp(name, GEOMETRY_FIELD) != 0) {
            error_set(error, ERROR_CONFIG, "%s is a core field; choose another name", name);
            g_clear_pointer(&formulas, formulas_free);
        }
    }
    return formulas;
}

void formulas_free(struct formulas *formulas) {
    if (!formulas)
        return;
    g_ptr_array_unref(formulas->names);
    g_ptr_array_unref(formulas->fields);
    g_ptr_array_unref(formulas->expressions);
    g_free(formulas);
}

const char *const *formulas_names(const struct formulas *formulas) {
    return (const void *)formulas->names->pdata;
}

const char *const *formulas_fields(const struct formulas *formulas) {
    return (const void *)formulas->fields->pdata;
}

unsigned formulas_parts(const struct formulas *formulas) {
    unsigned parts = 0;
    for (guint i = 0; i < formulas->expressions->len; i++)
        parts |= filter_parts(formulas->expressions->pdata[i]);
    return parts;
}

bool formulas_check_fields(const struct formulas *formulas, unsigned parts,
                           const char *const *known, struct error *error) {
    g_autoptr(GPtrArray) all = names_new();
    names_append(all, known);
    for (guint i = 0; i < formulas->names->len; i++) {
        if (!filter_check_fields_of(formulas->expressions->pdata[i], parts, (void *)all->pdata,
                                    error))
            return error_prefix(error, "%.60s", formulas_names(formulas)[i]);
        g_ptr_array_add(all, formulas->names->pdata[i]);
    }
    return true;
}

enum {
    FULL_BYTES = 4 << 20 /* Of one formula's values in a batch. */
};

struct calculator {
    const struct formulas *formulas;
    struct scope scope;
    const struct column **fields;
    GString *spelling;
    struct wkt_parser *wkt; /* Once it is needed. */
    char *complaint;
    size_t most_rows; /* Twice what last fitted, so that few are worked out only to be dropped. */
};

struct calculator *calculator_new(const struct formulas *formulas) {
    struct calculator *calculator = g_new(struct calculator, 1);
    const struct column **fields = g_new0(const struct column *, formulas->fields->len);
    *calculator = (struct calculator){formulas,
                                      {.fields = fields},
                                      fields,
                                      g_string_sized_new(NUMBER_TEXT_BYTES),
                                      .most_rows = UINT32_MAX};
    return calculator;
}

void calculator_free(struct calculator *calculator) {
    if (!calculator)
        return;
    scope_destroy(&calculator->scope);
    g_free(calculator->fields);
    g_string_free(calculator->spelling, TRUE);
    wkt_parser_free(calculator->wkt);
    g_free(calculator->complaint);
    g_free(calculator);
}

static struct value value_of_number(const struct datum *datum, GString *spelling) {
    const struct number *number = &datum->number;
    int64_t limit = powers_of_ten[DECIMAL_DIGITS];
    if ((unsigned)number->places <= DECIMAL_DIGITS && number->digits < limit &&
        number->digits > -limit)
        return value_decimal((int64_t)number->digits, (unsigned)number->places);
    return (struct value){VALUE_NUMERAL, .text = number_spell(number, spelling->str)};
}

/* Its text is in `spelling`, so it is padded and cannot move with the builder's heap. */
static struct value value_of(const struct datum *datum, GString *spelling) {
    g_string_truncate(spelling, 0);
    switch (datum->kind) {
    case DATUM_BOOLEAN:
        return (struct value){VALUE_BOOLEAN, datum->boolean};
    case DATUM_NUMBER:
        return value_of_number(datum, spelling);
    case DATUM_TIME:
        buffer_commit(spelling,
                      time_write(buffer_reserve(spelling, TIME_TEXT_BYTES), datum->time_ms));
        return value_text(buffer_text(
            datum->is_date ? g_string_truncate(spelling, strcspn(spelling->str, "T")) : spelling));
    case DATUM_GEOMETRY:
        shape_write_geojson(spelling, datum->shape);
        return (struct value){VALUE_JSON, .text = buffer_text(spelling)};
    case DATUM_TEXT:
    case DATUM_JSON:
        buffer_append(spelling, datum->text);
        return (struct value){datum->kind == DATUM_TEXT ? VALUE_TEXT : VALUE_JSON,
                              .text = buffer_text(spelling)};
    default:
        return (struct value){VALUE_NULL};
    }
}

void calculator_bind(struct calculator *calculator, const struct batch *batch) {
    filter_bind(calculator->formulas->expressions->pdata[0], batch, &calculator->scope,
                calculator->fields);
}

struct value calculator_value(struct calculator *calculator, size_t row) {
    const struct filter *expression = calculator->formulas->expressions->pdata[0];
    struct datum datum = scope_evaluate(&calculator->scope, expression->root, row);
    return datum.kind == DATUM_TEXT ? value_text(datum.text)
                                    : value_of(&datum, calculator->spelling);
}

static struct value read_geometry(struct calculator *calculator, struct text text) {
    struct error problem;
    text = text_trim(text);
    if (text.length == 0)
        return (struct value){VALUE_NULL};
    if (!calculator->wkt)
        calculator->wkt = wkt_parser_new(NULL);
    struct shape *shape = *text.bytes == '{' ? geometry_parse(text, &(bool){false}, &problem)
                                             : wkt_parse(calculator->wkt, text, &problem);
    struct value value = {VALUE_NULL};
    if (shape && shape_check_degrees(shape, &problem))
        value = value_of(&(struct datum){DATUM_GEOMETRY, .shape = shape}, calculator->spelling);
    else if (!calculator->complaint)
        calculator->complaint = g_strdup(problem.message);
    shape_free(shape);
    return value;
}

static struct value geometry_at(struct calculator *calculator, const struct node *root,
                                size_t row) {
    const struct scope *scope = &calculator->scope;
    /* Plain records may have text under this very name. */
    if (root->kind == NODE_PROPERTY && root->variant == PROPERTY_GEOM && scope->geometries) {
        struct value own = column_value(scope->batch, scope->geometries, row);
        if (own.tag == VALUE_TEXT)
            return read_geometry(calculator, own.text);
    }
    struct datum datum = scope_evaluate(&calculator->scope, root, row);
    char room[NUMBER_TEXT_BYTES];
    struct text text;
    return datum.kind != DATUM_JSON && datum_as_text(&datum, room, &text)
               ? read_geometry(calculator, text)
               : value_of(&datum, calculator->spelling);
}

static struct value value_at(struct calculator *calculator, const struct node *root, size_t row) {
    struct datum datum = scope_evaluate(&calculator->scope, root, row);
    return value_of(&datum, calculator->spelling);
}

static void fill_field(struct calculator *calculator, const char *name,
                       const struct filter *expression, struct builder *builder,
                       struct shape_field given) {
    struct scope *scope = &calculator->scope;
    struct batch *batch = &builder->batch;
    size_t field = builder_field(builder, name), count = batch->count;
    bool is_geometry = strcmp(name, GEOMETRY_FIELD) == 0;
    bool is_position = is_geometry && (batch->parts & PART_POINT);
    filter_bind(expression, batch, scope, calculator->fields);
    scope->lasting_shapes = NULL;
    for (size_t i = 0; given.name && i < expression->field_count; i++)
        if (strcmp(expression->fields[i], given.name) == 0) {
            scope->lasting_shapes = given.shapes;
            scope->lasting_field = i;
        }
    size_t full_length = batch->heap.length + FULL_BYTES;
    for (batch->count = 0; batch->count < count && batch->heap.length < full_length;
         batch->count++) {
        struct value value = is_geometry ? geometry_at(calculator, expression->root, batch->count)
                                         : value_at(calculator, expression->root, batch->count);
        /* Every row must keep a geometry, if only an empty one. */
        if (is_position && value.tag != VALUE_JSON)
            value = value_of(
                &(struct datum){DATUM_GEOMETRY, .shape = &(struct shape){SHAPE_COLLECTION}},
                calculator->spelling);
        if (is_position)
            batch->points[batch->count] = POINT_NONE;
        builder_set(builder, &batch->fields[field], &value);
    }
    size_t filled = batch->count;
    batch->count = count;
    builder_truncate(builder, filled);
}

void calculator_fill(struct calculator *calculator, struct builder *builder,
                     struct shape_field given) {
    const struct formulas *formulas = calculator->formulas;
    size_t count = builder->batch.count;
    builder_truncate(builder, MIN(count, calculator->most_rows));
    for (guint i = 0; i < formulas->names->len; i++)
        fill_field(calculator, formulas_names(formulas)[i], formulas->expressions->pdata[i],
                   builder, given);
    if (builder->batch.count < count)
        calculator->most_rows = 2 * builder->batch.count;
}

const char *calculator_complaint(const struct calculator *calculator) {
    return calculator->complaint;
}
