#include "filter/calls.h"

#include "filter/functions.h"
#include "filter/temporal.h"
#include "geo/relations.h"

#define ANY_NUMBER SIZE_MAX

struct callable {
    const char *name;
    size_t least, most; /* Arguments. */
    enum node_kind kind;
    unsigned variant;
    /* Turns the call into what it stands for. NULL if it stands as it is. */
    struct node *(*finish)(struct tree *tree, struct node *call);
};

/* a AND b AND c is one node. Groups on the right stay, or each level would copy all below it. */
static struct node *flatten(struct tree *tree, struct node *call) {
    struct node *flat = call->arguments[0];
    if (flat->kind != call->kind)
        return call;
    flat->place = call->place;
    flat->parentheses = 0;
    for (size_t i = 1; i < call->count; i++)
        flat = tree_append(tree, flat, call->arguments[i]);
    return flat;
}

static struct node *finish_in(struct tree *tree, struct node *call) {
    const struct node *list = call->arguments[1];
    return list->kind == NODE_LIST ? call : tree_fail(tree, list->place.at, "expected a list");
}

static struct node *finish_ilike(struct tree *tree, struct node *call) {
    const char *at = call->place.at;
    struct node *text = tree_unary(tree, at, "casei", call->arguments[0]);
    return tree_binary(tree, at, "like", text, tree_unary(tree, at, "casei", call->arguments[1]));
}

/* Among arrays, ('a') is an array too. */
static struct node *restore_arrays(struct tree *tree, struct node *node) {
    if (node->kind == NODE_LIST || node->kind == NODE_ARRAYS) {
        size_t count = node->count;
        node->count = 0;
        for (size_t i = 0; i < count; i++)
            if (!tree_append(tree, node, restore_arrays(tree, node->arguments[i])))
                return NULL;
    }
    const char *at = node->place.at;
    unsigned parentheses = node->parentheses;
    for (node->parentheses = 0; parentheses > 0; parentheses--)
        node = tree_append(tree, tree_node(tree, at, NODE_LIST), node);
    return node;
}

struct node *tree_time(struct tree *tree, const char *at, struct text spelling) {
    struct datum text = datum_text(spelling, TEXT_OF_FIELD), time;
    if (!datum_starts_like_date(&text) || !datum_as_time(&text, &time))
        return tree_fail(tree, at, "expected a time such as 2021-09-07 or 2021-09-07T12:00:00Z");
    return tree_literal(tree, at, time);
}

/* DATE has variant 1. */
static struct node *finish_instant(struct tree *tree, struct node *call) {
    const struct node *text = call->arguments[0];
    if (!node_is_literal(text, DATUM_TEXT))
        return tree_fail(tree, text->place.at, "expected a time in single quotes");
    struct node *time = tree_time(tree, text->place.at, text->literal.text);
    if (!time)
        return NULL;
    if (call->variant && !time->literal.is_date)
        return tree_fail(tree, text->place.at, "a date has no time of day; use TIMESTAMP");
    time->literal.is_date = call->variant;
    time->place = call->place;
    return time;
}

static struct node *finish_interval(struct tree *tree, struct node *call) {
    struct node **ends = call->arguments;
    for (size_t i = 0; i < 2; i++) {
        if (!node_is_literal(ends[i], DATUM_TEXT))
            continue;
        struct text text = ends[i]->literal.text;
        ends[i] = text_equal(text, text_of(".."))
                      ? tree_literal(tree, ends[i]->place.at, datum_open_time(i))
                      : tree_time(tree, ends[i]->place.at, text);
        if (!ends[i])
            return NULL;
    }
    if (datum_compare(&ends[0]->literal, &ends[1]->literal) == ORDER_GREATER)
        return tree_fail(tree, call->place.at, "the interval ends before it starts");
    return call;
}

struct node *tree_period(struct tree *tree, const char *at, struct text spelling) {
    struct text first = text_take_until(&spelling, '/');
    const struct text sides[] = {text_trim(first), text_trim(spelling)};
    struct node *ends[2];
    for (size_t i = 0; i < 2; i++) {
        bool is_duration = text_starts_with(sides[i], "P");
        ends[i] = tree_time(tree, at, sides[is_duration ? 1 - i : i]);
        if (!ends[i])
            return NULL;
        ends[i]->literal.is_date = false;
        if (is_duration && !time_shift(&ends[i]->literal.time_ms, sides[i], i ? 1 : -1))
            return tree_fail(tree, at,
                             "expected a duration such as P1DT12H, within the years 0 to 9999");
    }
    return tree_binary(tree, at, "interval", ends[0], ends[1]);
}

/* BEFORE OR DURING is before the period's end, and DURING OR AFTER is after its start. */
static struct node *finish_half_open(struct tree *tree, struct node *call) {
    const struct node *period = call->arguments[1];
    if (period->kind != NODE_INTERVAL)
        return tree_fail(tree, period->place.at, "expected a period");
    call->arguments[1] = period->arguments[call->variant == TIMING_BEFORE];
    return call;
}

static bool read_numbers(struct tree *tree, struct node *const *nodes, size_t count,
                         double *numbers) {
    for (size_t i = 0; i < count; i++) {
        if (!node_is_literal(nodes[i], DATUM_NUMBER)) {
            tree_fail(tree, nodes[i]->place.at, "expected a number");
            return false;
        }
        numbers[i] = number_real(&nodes[i]->literal.number);
    }
    return true;
}

static struct node *make_box(struct tree *tree, const char *at, double west, double south,
                             double east, double north) {
    /* The corners alone are checked, because a box across 180 would hide them. */
    if (!tree_geometry(tree, at, shape_from_box(MIN(west, east), south, MAX(west, east), north)))
        return NULL;
    if (south > north)
        return tree_fail(tree, at, "the box's south is greater than its north");
    return tree_geometry(tree, at, shape_from_box(west, south, east, north));
}

static bool is_lon_lat_system(const struct node *name) {
    static const char *const names[] = {"EPSG:4326", "CRS:84", "urn:ogc:def:crs:OGC:1.3:CRS84",
                                        "http://www.opengis.net/def/crs/OGC/1.3/CRS84"};
    for (size_t i = 0; node_is_literal(name, DATUM_TEXT) && i < G_N_ELEMENTS(names); i++)
        if (g_ascii_strcasecmp(name->literal.text.bytes, names[i]) == 0)
            return true;
    return false;
}

/* CQL2's is a geometry. ECQL's starts with one, and is a condition. */
static struct node *finish_bbox(struct tree *tree, struct node *call) {
    struct node **arguments = call->arguments;
    const char *at = call->place.at;
    bool is_condition = !node_is_literal(arguments[0], DATUM_NUMBER);
    size_t count = call->count - is_condition;
    if (is_condition && count == 1)
        return tree_binary(tree, at, "s_intersects", arguments[0], arguments[1]);
    if (is_condition && count == 5 && !is_lon_lat_system(arguments[count--]))
        return tree_fail(tree, arguments[5]->place.at,
                         "the system must be 'EPSG:4326' or 'CRS:84', longitude first");
    if (count != 4 && count != 6)
        return tree_fail(tree, at, "a box takes west, south, east and north");
    double sides[6] = {0};
    if (!read_numbers(tree, arguments + is_condition, count, sides))
        return NULL;
    struct node *box =
        make_box(tree, at, sides[0], sides[1], sides[count / 2], sides[count / 2 + 1]);
    return is_condition ? tree_binary(tree, at, "s_intersects", arguments[0], box) : box;
}

/* West, east, and the latitudes in either order, as both are in use. */
static struct node *finish_envelope(struct tree *tree, struct node *call) {
    double sides[4];
    if (!read_numbers(tree, call->arguments, 4, sides))
        return NULL;
    return make_box(tree, call->place.at, sides[0], MIN(sides[2], sides[3]), sides[1],
                    MAX(sides[2], sides[3]));
}

/* Zero for an unknown unit. */
static double unit_length_m(const struct node *unit) {
    static const struct {
        const char *name;
        double length_m;
    } units[] = {{"meters", 1},        {"metres", 1},        {"m", 1},
                 {"kilometers", 1000}, {"kilometres", 1000}, {"km", 1000},
                 {"feet", 0.3048},     {"ft", 0.3048},       {"statute miles", 1609.344},
                 {"miles", 1609.344},  {"mi", 1609.344},     {"nautical miles", 1852},
                 {"nmi", 1852}};
    const char *name = node_is_literal(unit, DATUM_TEXT) ? unit->literal.text.bytes : unit->name;
    for (size_t i = 0; name && i < G_N_ELEMENTS(units); i++)
        if (g_ascii_strcasecmp(name, units[i].name) == 0)
            return units[i].length_m;
    return 0;
}

static struct node *fail_unit(struct tree *tree, const struct node *unit) {
    return tree_fail(tree, unit->place.at,
                     "the unit must be meters, kilometers, feet, statute miles or nautical miles");
}

static struct node *finish_buffer(struct tree *tree, struct node *call) {
    if (call->count == 2)
        return call;
    const struct node *unit = call->arguments[--call->count];
    if (unit_length_m(unit) == 0)
        return fail_unit(tree, unit);
    struct node *metres = tree_literal(
        tree, unit->place.at,
        datum_number((struct number){.places = NUMBER_INEXACT, .real = unit_length_m(unit)}));
    call->arguments[1] = tree_binary(tree, unit->place.at, "*", call->arguments[1], metres);
    return call->arguments[1] ? call : NULL;
}

/* BEYOND has variant 1. */
static struct node *finish_near(struct tree *tree, struct node *call) {
    struct node *distance = call->arguments[2];
    double amount, unit_m = call->count == 4 ? unit_length_m(call->arguments[3]) : 1;
    if (!read_numbers(tree, &distance, 1, &amount))
        return NULL;
    if (amount < 0)
        return tree_fail(tree, distance->place.at, "a distance cannot be negative");
    if (unit_m == 0)
        return fail_unit(tree, call->arguments[3]);
    distance->literal =
        datum_number((struct number){.places = NUMBER_INEXACT, .real = amount * unit_m});
    bool is_beyond = call->variant;
    call->count = 3;
    call->variant = 0;
    return is_beyond ? tree_unary(tree, call->place.at, "not", call) : call;
}

static const struct callable operators[] = {
    {"AND", 2, ANY_NUMBER, NODE_AND, 0, flatten},
    {"OR", 2, ANY_NUMBER, NODE_OR, 0, flatten},
    {"NOT", 1, 1, NODE_NOT},
    {"=", 2, 2, NODE_COMPARE, ORDER_EQUAL},
    {"<>", 2, 2, NODE_COMPARE, ORDER_LESS | ORDER_GREATER},
    {"!=", 2, 2, NODE_COMPARE, ORDER_LESS | ORDER_GREATER},
    {"<", 2, 2, NODE_COMPARE, ORDER_LESS},
    {"<=", 2, 2, NODE_COMPARE, ORDER_LESS | ORDER_EQUAL},
    {">", 2, 2, NODE_COMPARE, ORDER_GREATER},
    {">=", 2, 2, NODE_COMPARE, ORDER_GREATER | ORDER_EQUAL},
    {"LIKE", 2, 2, NODE_LIKE},
    {"ILIKE", 2, 2, NODE_LIKE, 0, finish_ilike},
    {"BETWEEN", 3, 3, NODE_BETWEEN},
    {"IN", 2, 2, NODE_IN, 0, finish_in},
    {"isNull", 1, 1, NODE_IS_NULL},
    {"+", 2, 2, NODE_ARITHMETIC, ARITHMETIC_ADD},
    {"-", 2, 2, NODE_ARITHMETIC, ARITHMETIC_SUBTRACT},
    {"*", 2, 2, NODE_ARITHMETIC, ARITHMETIC_MULTIPLY},
    {"/", 2, 2, NODE_ARITHMETIC, ARITHMETIC_DIVIDE},
    {"DIV", 2, 2, NODE_ARITHMETIC, ARITHMETIC_QUOTIENT},
    {"%", 2, 2, NODE_ARITHMETIC, ARITHMETIC_REMAINDER},
    {"^", 2, 2, NODE_ARITHMETIC, ARITHMETIC_POWER},
    {"BEFORE OR DURING", 2, 2, NODE_TEMPORAL, TIMING_BEFORE, finish_half_open},
    {"DURING OR AFTER", 2, 2, NODE_TEMPORAL, TIMING_AFTER, finish_half_open},
    {0},
};

static const struct callable functions[] = {
    {"CASEI", 1, 1, NODE_CASEI},
    {"ACCENTI", 1, 1, NODE_ACCENTI},
    {"DATE", 1, 1, NODE_LITERAL, 1, finish_instant},
    {"TIMESTAMP", 1, 1, NODE_LITERAL, 0, finish_instant},
    {"INTERVAL", 2, 2, NODE_INTERVAL, 0, finish_interval},
    {"BBOX", 2, 7, NODE_LITERAL, 0, finish_bbox},
    {"ENVELOPE", 4, 4, NODE_LITERAL, 0, finish_envelope},
    {"S_INTERSECTS", 2, 2, NODE_SPATIAL, RELATION_INTERSECTS},
    {"S_DISJOINT", 2, 2, NODE_SPATIAL, RELATION_DISJOINT},
    {"S_EQUALS", 2, 2, NODE_SPATIAL, RELATION_EQUALS},
    {"S_TOUCHES", 2, 2, NODE_SPATIAL, RELATION_TOUCHES},
    {"S_WITHIN", 2, 2, NODE_SPATIAL, RELATION_WITHIN},
    {"S_CONTAINS", 2, 2, NODE_SPATIAL, RELATION_CONTAINS},
    {"S_OVERLAPS", 2, 2, NODE_SPATIAL, RELATION_OVERLAPS},
    {"S_CROSSES", 2, 2, NODE_SPATIAL, RELATION_CROSSES},
    {"S_DWITHIN", 3, 4, NODE_NEAR, 0, finish_near},
    {"S_BEYOND", 3, 4, NODE_NEAR, 1, finish_near},
    {"AREA", 1, 1, NODE_AREA},
    {"LENGTH", 1, 1, NODE_LENGTH},
    {"DISTANCE", 2, 2, NODE_DISTANCE},
    {"INTERSECTION", 2, 2, NODE_INTERSECTION},
    {"BUFFER", 2, 3, NODE_BUFFER, 0, finish_buffer},
    {"T_AFTER", 2, 2, NODE_TEMPORAL, TIMING_AFTER},
    {"T_BEFORE", 2, 2, NODE_TEMPORAL, TIMING_BEFORE},
    {"T_CONTAINS", 2, 2, NODE_TEMPORAL, TIMING_CONTAINS},
    {"T_DISJOINT", 2, 2, NODE_TEMPORAL, TIMING_DISJOINT},
    {"T_DURING", 2, 2, NODE_TEMPORAL, TIMING_DURING},
    {"T_EQUALS", 2, 2, NODE_TEMPORAL, TIMING_EQUALS},
    {"T_FINISHEDBY", 2, 2, NODE_TEMPORAL, TIMING_FINISHED_BY},
    {"T_FINISHES", 2, 2, NODE_TEMPORAL, TIMING_FINISHES},
    {"T_INTERSECTS", 2, 2, NODE_TEMPORAL, TIMING_INTERSECTS},
    {"T_MEETS", 2, 2, NODE_TEMPORAL, TIMING_MEETS},
    {"T_METBY", 2, 2, NODE_TEMPORAL, TIMING_MET_BY},
    {"T_OVERLAPPEDBY", 2, 2, NODE_TEMPORAL, TIMING_OVERLAPPED_BY},
    {"T_OVERLAPS", 2, 2, NODE_TEMPORAL, TIMING_OVERLAPS},
    {"T_STARTEDBY", 2, 2, NODE_TEMPORAL, TIMING_STARTED_BY},
    {"T_STARTS", 2, 2, NODE_TEMPORAL, TIMING_STARTS},
    {"A_EQUALS", 2, 2, NODE_ARRAYS, SETS_EQUAL, restore_arrays},
    {"A_CONTAINS", 2, 2, NODE_ARRAYS, SETS_CONTAIN, restore_arrays},
    {"A_CONTAINEDBY", 2, 2, NODE_ARRAYS, SETS_CONTAINED_BY, restore_arrays},
    {"A_OVERLAPS", 2, 2, NODE_ARRAYS, SETS_OVERLAP, restore_arrays},
    {0},
};

static bool is_spelled(struct text name, const char *spelling) {
    return strlen(spelling) == name.length &&
           g_ascii_strncasecmp(name.bytes, spelling, name.length) == 0;
}

static const struct callable *find_callable(const struct callable *table, struct text name) {
    for (; table->name; table++) {
        const char *known = table->name;
        /* ECQL has the spatial functions without their S_. */
        if (is_spelled(name, known) ||
            (known[0] == 'S' && known[1] == '_' && is_spelled(name, known + 2)))
            return table;
    }
    return NULL;
}

static const struct callable *find_scalar(struct text name, struct callable *room) {
    for (const struct scalar_function *function = scalar_functions; function->name; function++)
        if (is_spelled(name, function->name)) {
            *room = (struct callable){function->name, function->least, function->most, NODE_SCALAR,
                                      (unsigned)(function - scalar_functions)};
            return room;
        }
    return NULL;
}

bool fail_unknown_function(const struct node *call, struct error *error) {
    g_autoptr(GString) list = g_string_new(NULL);
    for (const struct callable *function = functions; function->name; function++)
        g_string_append_printf(list, "%s%s", list->len ? ", " : "", function->name);
    for (const struct scalar_function *function = scalar_functions; function->name; function++)
        g_string_append_printf(list, ", %s", function->name);
    return place_fail(call->place, error, "unknown function \"%.60s\"; the known ones are %s",
                      call->name, list->str);
}

struct node *tree_call(struct tree *tree, const char *at, struct text name, struct node *list) {
    if (!list)
        return NULL;
    const struct callable *callable = find_callable(operators, name);
    callable = callable ? callable : find_callable(functions, name);
    struct callable scalar;
    callable = callable ? callable : find_scalar(name, &scalar);
    list->place.at = at;
    if (!callable) {
        list->kind = NODE_FUNCTION;
        list->name = pool_copy(tree->pool, name).bytes;
        return list;
    }
    size_t least = callable->least, most = callable->most;
    if (list->count < least || list->count > most)
        return tree_fail(tree, at, "%.*s takes %s%zu argument%s, not %zu", TEXT_QUOTE(name),
                         least == most         ? ""
                         : list->count < least ? "at least "
                                               : "at most ",
                         list->count < least ? least : most, most == 1 ? "" : "s", list->count);
    list->kind = callable->kind;
    list->variant = callable->variant;
    list->name = callable->name;
    return callable->finish ? callable->finish(tree, list) : list;
}

struct node *tree_unary(struct tree *tree, const char *at, const char *name, struct node *a) {
    return tree_call(tree, at, text_of(name), tree_append(tree, tree_node(tree, at, NODE_LIST), a));
}

struct node *tree_binary(struct tree *tree, const char *at, const char *name, struct node *a,
                         struct node *b) {
    struct node *list = tree_append(tree, tree_node(tree, at, NODE_LIST), a);
    return tree_call(tree, at, text_of(name), tree_append(tree, list, b));
}
