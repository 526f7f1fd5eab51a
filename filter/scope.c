#include "filter/scope.h"

#include "filter/functions.h"
#include "filter/temporal.h"
#include "filter/unicode.h"
#include "formats/json_scan.h"
#include "geo/mend.h"
#include "geo/metrics.h"
#include "geo/overlay.h"
#include "geo/proximity.h"

void scope_destroy(struct scope *scope) {
    g_clear_pointer(&scope->buffers, g_ptr_array_unref);
    g_clear_pointer(&scope->relater, relater_free);
    pool_destroy(&scope->shapes);
}

void scope_hand_over(struct scope *scope, struct pool *pool) {
    pool_merge(pool, &scope->shapes);
}

static void free_buffer(void *buffer) {
    g_string_free(buffer, true);
}

/* An empty one, which lasts for the row. */
static GString *take_buffer(struct scope *scope) {
    if (!scope->buffers)
        scope->buffers = g_ptr_array_new_with_free_func(free_buffer);
    if (scope->buffers_used == scope->buffers->len)
        g_ptr_array_add(scope->buffers, g_string_new(NULL));
    return g_string_truncate(scope->buffers->pdata[scope->buffers_used++], 0);
}

static void *take_memory(struct scope *scope, size_t bytes) {
    return buffer_reserve(take_buffer(scope), bytes);
}

static struct datum cell_datum(const struct scope *scope, const struct column *column) {
    if (!column)
        return DATUM_UNKNOWN;
    struct value value = column_value(scope->batch, column, scope->row);
    return datum_of_value(&value);
}

static struct datum point_datum(struct scope *scope, struct point point) {
    struct {
        struct shape shape;
        struct position position;
    } *memory = take_memory(scope, sizeof *memory);
    memory->position = position_of_point(point);
    memory->shape = shape_of_position(&memory->position);
    return datum_geometry(&memory->shape);
}

static bool is_lasting_shape(const struct scope *scope, const struct node *node) {
    return scope->lasting_shapes && node_is_property(node, PROPERTY_FIELD) &&
           node->field_index == scope->lasting_field;
}

static struct datum property_datum(struct scope *scope, const struct node *node) {
    if (scope->stand_in)
        return *scope->stand_in;
    if (is_lasting_shape(scope, node))
        return datum_geometry(scope->lasting_shapes[scope->row]);
    if (node->variant == PROPERTY_FIELD)
        return cell_datum(scope, scope->fields[node->field_index]);
    if (!(scope->batch->parts & property_part(node->variant)))
        return cell_datum(scope, node->variant == PROPERTY_GEOM
                                     ? scope->geometries
                                     : scope->core_fields[node->variant]);
    if (node->variant == PROPERTY_T)
        return datum_time(scope->batch->times_ms[scope->row]);
    if (node->variant == PROPERTY_ID) {
        struct datum id = cell_datum(scope, &scope->batch->ids);
        id.origin = TEXT_OF_ID;
        return id;
    }
    struct point point = scope->batch->points[scope->row];
    if (node->variant == PROPERTY_GEOM) {
        struct datum own = cell_datum(scope, scope->geometries);
        return own.kind == DATUM_NULL && point_is_set(point) ? point_datum(scope, point) : own;
    }
    if (!point_is_set(point))
        return DATUM_UNKNOWN;
    return datum_number(
        number_exact(node->variant == PROPERTY_LON ? point.lon_e7 : point.lat_e7, DEGREE_PLACES));
}

static struct datum evaluate(struct scope *scope, const struct node *node);

static struct datum argument(struct scope *scope, const struct node *node, size_t index) {
    return evaluate(scope, node->arguments[index]);
}

static struct datum compare(const struct datum *a, unsigned orders, const struct datum *b) {
    enum order order = datum_compare(a, b);
    return order == ORDER_UNKNOWN ? DATUM_UNKNOWN : datum_boolean(order & orders);
}

/* Three-valued AND, for which false is `decisive`, or OR. Returns whether that settles it. */
static bool combine(struct datum *sum, struct datum truth, bool decisive) {
    if (!datum_is(&truth, !decisive))
        *sum = datum_is(&truth, decisive) ? datum_boolean(decisive) : DATUM_UNKNOWN;
    return datum_is(sum, decisive);
}

static struct datum evaluate_logic(struct scope *scope, const struct node *node) {
    bool decisive = node->kind == NODE_OR;
    struct datum sum = datum_boolean(!decisive);
    for (size_t i = 0; i < node->count; i++)
        if (combine(&sum, argument(scope, node, i), decisive))
            break;
    return sum;
}

static struct datum evaluate_in(struct scope *scope, const struct datum *value,
                                const struct node *list) {
    struct datum sum = datum_boolean(false);
    if (value->kind == DATUM_NULL)
        return DATUM_UNKNOWN;
    for (size_t i = 0; i < list->count; i++) {
        struct datum element = argument(scope, list, i);
        if (combine(&sum, compare(value, ORDER_EQUAL, &element), true))
            break;
    }
    return sum;
}

static struct datum between(const struct datum *value, const struct datum *least,
                            const struct datum *most) {
    struct datum sum = compare(value, ORDER_GREATER | ORDER_EQUAL, least);
    if (!datum_is(&sum, false))
        combine(&sum, compare(value, ORDER_LESS | ORDER_EQUAL, most), false);
    return sum;
}

static struct datum like(const struct datum *value, const struct datum *pattern) {
    char rooms[2][NUMBER_TEXT_BYTES];
    struct text texts[2];
    if (!datum_as_text(value, rooms[0], &texts[0]) || !datum_as_text(pattern, rooms[1], &texts[1]))
        return DATUM_UNKNOWN;
    return datum_boolean(text_is_like(texts[0], texts[1]));
}

static struct datum simplify_text(struct scope *scope, const struct datum *value,
                                  void (*append)(GString *, struct text)) {
    char room[NUMBER_TEXT_BYTES];
    struct text text;
    if (!datum_as_text(value, room, &text))
        return DATUM_UNKNOWN;
    GString *out = take_buffer(scope);
    append(out, text);
    return datum_text(buffer_text(out), value->origin);
}

static struct datum calculate(enum arithmetic operation, const struct datum *a,
                              const struct datum *b) {
    struct number x, y, result;
    if (!datum_as_number(a, &x) || !datum_as_number(b, &y) ||
        !number_calculate(operation, x, y, &result))
        return DATUM_UNKNOWN;
    return datum_number(result);
}

static struct datum make_interval(struct scope *scope, const struct datum *start,
                                  const struct datum *end) {
    struct datum *ends = take_memory(scope, 2 * sizeof *ends);
    if (!datum_as_time(start, &ends[0]) || !datum_as_time(end, &ends[1]) ||
        datum_compare(&ends[0], &ends[1]) == ORDER_GREATER)
        return DATUM_UNKNOWN;
    return (struct datum){.kind = DATUM_INTERVAL, .elements = ends, .count = 2};
}

static struct datum evaluate_list(struct scope *scope, const struct node *list) {
    struct datum *elements = take_memory(scope, list->count * sizeof *elements);
    for (size_t i = 0; i < list->count; i++)
        elements[i] = argument(scope, list, i);
    return (struct datum){.kind = DATUM_ARRAY, .elements = elements, .count = list->count};
}

/* Reads a JSON array, also one in text, as CSV has it. Anything else is left as it is. */
static void read_array(struct scope *scope, struct datum *datum) {
    size_t count;
    const struct value *values = datum->kind == DATUM_JSON || datum->kind == DATUM_TEXT
                                     ? json_read_array(datum->text, take_buffer(scope), &count)
                                     : NULL;
    if (!values)
        return;
    struct datum *elements = take_memory(scope, count * sizeof *elements);
    for (size_t i = 0; i < count; i++) {
        elements[i] = datum_of_value(&values[i]);
        if (elements[i].kind == DATUM_JSON)
            read_array(scope, &elements[i]);
    }
    *datum = (struct datum){.kind = DATUM_ARRAY, .elements = elements, .count = count};
}

/* How many of a's elements b has. */
static size_t count_shared(const struct datum *a, const struct datum *b) {
    size_t count = 0;
    for (size_t i = 0; i < a->count; i++) {
        size_t j = 0;
        while (j < b->count && !datum_same(&a->elements[i], &b->elements[j]))
            j++;
        count += j < b->count;
    }
    return count;
}

static struct datum relate_sets(struct scope *scope, enum set_relation relation, struct datum *a,
                                struct datum *b) {
    read_array(scope, a);
    read_array(scope, b);
    if (a->kind != DATUM_ARRAY || b->kind != DATUM_ARRAY)
        return DATUM_UNKNOWN;
    if (relation == SETS_OVERLAP)
        return datum_boolean(count_shared(a, b) > 0);
    return datum_boolean((relation == SETS_CONTAIN || count_shared(a, b) == a->count) &&
                         (relation == SETS_CONTAINED_BY || count_shared(b, a) == b->count));
}

/* NULL if it is no geometry. */
static const struct shape *shape_of(struct scope *scope, const struct datum *datum) {
    struct error ignored;
    if (datum->kind == DATUM_GEOMETRY)
        return datum->shape;
    return datum->kind == DATUM_JSON
               ? pool_keep_shape(&scope->shapes, shape_parse_geojson(datum->text, &ignored))
               : NULL;
}

/* A record's geometry is as it was written. All others are valid already. */
static const struct shape *valid_shape(struct scope *scope, const struct datum *datum,
                                       const struct shape *shape) {
    const struct shape *repaired = shape && datum->kind == DATUM_JSON
                                       ? pool_keep_shape(&scope->shapes, shape_repair(shape))
                                       : NULL;
    return repaired ? repaired : shape;
}

static struct datum measure(struct scope *scope, const struct datum *geometry,
                            double (*measure_shape)(const struct shape *)) {
    const struct shape *shape = valid_shape(scope, geometry, shape_of(scope, geometry));
    return shape && shape_is_on_globe(shape) ? datum_real(measure_shape(shape)) : DATUM_UNKNOWN;
}

static struct datum make_buffer(struct scope *scope, const struct datum *geometry,
                                const struct datum *distance) {
    const struct shape *shape = shape_of(scope, geometry);
    struct number distance_m;
    if (!shape || !datum_as_number(distance, &distance_m))
        return DATUM_UNKNOWN;
    return datum_geometry(
        pool_keep_shape(&scope->shapes, shape_buffer(shape, number_real(&distance_m))));
}

static struct datum relate_geometries(struct scope *scope, const struct node *node,
                                      const struct datum *first, const struct datum *second) {
    const struct shape *a = shape_of(scope, first), *b = shape_of(scope, second);
    if (!a || !b)
        return DATUM_UNKNOWN;
    if (envelopes_meet(a->envelope, b->envelope)) {
        a = valid_shape(scope, first, a);
        b = valid_shape(scope, second, b);
    }
    if (node->kind == NODE_INTERSECTION)
        return datum_geometry(pool_keep_shape(&scope->shapes, shape_intersection(a, b)));
    bool holds, b_lasts = node->arguments[1]->kind == NODE_LITERAL ||
                          is_lasting_shape(scope, node->arguments[1]);
    if (!scope->relater)
        scope->relater = relater_new();
    if (!relater_test(scope->relater,
                      node->kind == NODE_SPATIAL ? node->variant : RELATION_INTERSECTS, a, b,
                      b_lasts, &holds))
        return DATUM_UNKNOWN;
    if (node->kind == NODE_DISTANCE)
        return datum_real(holds ? 0 : outlines_distance_m(a, b));
    return datum_boolean(
        holds || (node->kind == NODE_NEAR &&
                  outlines_are_near(a, b, number_real(&node->arguments[2]->literal.number))));
}

static struct datum evaluate_pair(struct scope *scope, const struct node *node, struct datum *a) {
    struct datum b = argument(scope, node, 1);
    switch (node->kind) {
    case NODE_COMPARE:
        return compare(a, node->variant, &b);
    case NODE_BETWEEN: {
        struct datum most = argument(scope, node, 2);
        return between(a, &b, &most);
    }
    case NODE_LIKE:
        return like(a, &b);
    case NODE_ARITHMETIC:
        return calculate(node->variant, a, &b);
    case NODE_INTERVAL:
        return make_interval(scope, a, &b);
    case NODE_TEMPORAL:
        return timing_test(node->variant, a, &b);
    case NODE_ARRAYS:
        return relate_sets(scope, node->variant, a, &b);
    case NODE_BUFFER:
        return make_buffer(scope, a, &b);
    default:
        return relate_geometries(scope, node, a, &b);
    }
}

static struct datum evaluate_operator(struct scope *scope, const struct node *node) {
    struct datum first = argument(scope, node, 0);
    switch (node->kind) {
    case NODE_NOT:
        return datum_has_truth(&first) ? datum_boolean(datum_is(&first, false)) : DATUM_UNKNOWN;
    case NODE_IS_NULL:
        return datum_boolean(first.kind == DATUM_NULL);
    case NODE_IN:
        return evaluate_in(scope, &first, node->arguments[1]);
    case NODE_CASEI:
        return simplify_text(scope, &first, text_fold_case);
    case NODE_ACCENTI:
        return simplify_text(scope, &first, text_strip_accents);
    case NODE_AREA:
        return measure(scope, &first, shape_area_m2);
    case NODE_LENGTH:
        return measure(scope, &first, shape_length_m);
    default:
        return evaluate_pair(scope, node, &first);
    }
}

static struct datum evaluate(struct scope *scope, const struct node *node) {
    switch (node->kind) {
    case NODE_LITERAL:
        return node->literal;
    case NODE_PROPERTY:
        return property_datum(scope, node);
    case NODE_LIST:
        return evaluate_list(scope, node);
    case NODE_SCALAR: {
        struct datum list = evaluate_list(scope, node);
        return scalar_functions[node->variant].apply(
            &(struct call){list.elements, list.count, take_buffer(scope)});
    }
    case NODE_AND:
    case NODE_OR:
        return evaluate_logic(scope, node);
    default:
        return evaluate_operator(scope, node);
    }
}

struct datum scope_evaluate(struct scope *scope, const struct node *node, size_t row) {
    scope->row = row;
    return scope_suppose(scope, node, NULL);
}

struct datum scope_suppose(struct scope *scope, const struct node *node,
                           const struct datum *stand_in) {
    scope->stand_in = stand_in;
    scope->buffers_used = 0;
    if (scope->shapes.holdings)
        pool_destroy(&scope->shapes);
    return evaluate(scope, node);
}
