#include "filter/resolve.h"

#include "filter/calls.h"
#include "filter/functions.h"
#include "filter/scope.h"
#include "geo/overlay.h"

/* Sets of the kinds that a value may have. */
enum {
    BOOLEANS = 1 << DATUM_BOOLEAN,
    NUMBERS = 1 << DATUM_NUMBER,
    TEXTS = 1 << DATUM_TEXT,
    TIMES = 1 << DATUM_TIME,
    INTERVALS = 1 << DATUM_INTERVAL,
    ARRAYS = 1 << DATUM_ARRAY,
    GEOMETRIES = 1 << DATUM_GEOMETRY,
    SCALARS = BOOLEANS | NUMBERS | TEXTS | TIMES,
    ANYTHING = SCALARS | INTERVALS | ARRAYS | GEOMETRIES,
};

enum {
    MOST_PATTERN_BYTES = 1024 /* Matching may take its length times the text's. */
};

#define A_CONDITION "a condition, such as a comparison"
#define A_SCALAR "a number, text, a time or a boolean"

static const struct signature {
    unsigned gives, takes;
    const char *taken;
} signatures[] = {
    [NODE_LIST] = {ARRAYS, ANYTHING},
    [NODE_INTERVAL] = {INTERVALS, TIMES | TEXTS | NUMBERS, "a time"},
    [NODE_AND] = {BOOLEANS, BOOLEANS, A_CONDITION},
    [NODE_OR] = {BOOLEANS, BOOLEANS, A_CONDITION},
    [NODE_NOT] = {BOOLEANS, BOOLEANS, A_CONDITION},
    [NODE_COMPARE] = {BOOLEANS, SCALARS, A_SCALAR},
    [NODE_LIKE] = {BOOLEANS, TEXTS | NUMBERS, "text"},
    [NODE_BETWEEN] = {BOOLEANS, SCALARS, A_SCALAR},
    [NODE_IN] = {BOOLEANS, SCALARS, A_SCALAR},
    [NODE_IS_NULL] = {BOOLEANS, ANYTHING},
    [NODE_CASEI] = {TEXTS, TEXTS, "text"},
    [NODE_ACCENTI] = {TEXTS, TEXTS, "text"},
    [NODE_ARITHMETIC] = {NUMBERS, NUMBERS | TEXTS, "a number"},
    [NODE_SPATIAL] = {BOOLEANS, GEOMETRIES, "a geometry"},
    [NODE_NEAR] = {BOOLEANS, GEOMETRIES, "a geometry"},
    [NODE_TEMPORAL] = {BOOLEANS, INTERVALS | TIMES | TEXTS | NUMBERS, "a time or an interval"},
    [NODE_ARRAYS] = {BOOLEANS, ARRAYS, "an array"},
    [NODE_AREA] = {NUMBERS, GEOMETRIES, "a geometry"},
    [NODE_LENGTH] = {NUMBERS, GEOMETRIES, "a geometry"},
    [NODE_DISTANCE] = {NUMBERS, GEOMETRIES, "a geometry"},
    [NODE_INTERSECTION] = {GEOMETRIES, GEOMETRIES, "a geometry"},
    [NODE_BUFFER] = {GEOMETRIES, GEOMETRIES, "a geometry"},
    [NODE_SCALAR] = {SCALARS | GEOMETRIES, SCALARS, A_SCALAR},
};

struct resolver {
    struct pool *pool;
    struct scope scope;
    struct error *error;
};

static unsigned kinds_of(const struct node *node) {
    static const unsigned of_properties[] = {TEXTS, TIMES, NUMBERS, NUMBERS, GEOMETRIES, ANYTHING};
    if (node->kind == NODE_LITERAL)
        return 1U << node->literal.kind;
    if (node->kind == NODE_SCALAR && scalar_functions[node->variant].gives != DATUM_NULL)
        return 1U << scalar_functions[node->variant].gives;
    return node->kind == NODE_PROPERTY ? of_properties[node->variant]
                                       : signatures[node->kind].gives;
}

static void become_literal(struct resolver *resolver, struct node *node, struct datum literal) {
    *node = (struct node){.kind = NODE_LITERAL, .place = node->place, .literal = literal};
    if (literal.text.bytes)
        node->literal.text = pool_copy(resolver->pool, literal.text);
    if (literal.kind == DATUM_GEOMETRY)
        scope_hand_over(&resolver->scope, resolver->pool);
}

/* Gives a literal the kind of a core property. Other nodes are left to each row. */
static bool convert(struct resolver *resolver, struct node *node, enum property like) {
    struct datum *literal = &node->literal;
    if (node->kind != NODE_LITERAL || literal->kind == DATUM_NULL)
        return true;
    if (like == PROPERTY_T)
        return datum_as_time(literal, literal) ||
               place_fail(node->place, resolver->error,
                          "expected a time such as '2021-09-07T12:00:00Z'");
    if (like == PROPERTY_LON || like == PROPERTY_LAT) {
        struct number number;
        if (!datum_as_number(literal, &number))
            return place_fail(node->place, resolver->error, "expected a number");
        *literal = datum_number(number);
    }
    char room[NUMBER_TEXT_BYTES];
    struct text text;
    if (like == PROPERTY_ID && literal->kind != DATUM_TEXT && datum_as_text(literal, room, &text))
        become_literal(resolver, node, datum_text(text, TEXT_QUOTED));
    return true;
}

static bool convert_pair(struct resolver *resolver, struct node *a, struct node *b) {
    return (a->kind != NODE_PROPERTY || convert(resolver, b, a->variant)) &&
           (b->kind != NODE_PROPERTY || convert(resolver, a, b->variant));
}

/* The arguments, but with IN's list spread out and without a distance. */
static size_t operand_count(const struct node *node) {
    return node->kind == NODE_IN     ? 1 + node->arguments[1]->count
           : node->kind == NODE_NEAR ? 2
                                     : node->count;
}

static struct node *operand(const struct node *node, size_t index) {
    return node->kind == NODE_IN && index > 0 ? node->arguments[1]->arguments[index - 1]
                                              : node->arguments[index];
}

static bool fit_buffer_distance(struct resolver *resolver, struct node *distance) {
    return convert(resolver, distance, PROPERTY_LON) &&
           (!node_is_literal(distance, DATUM_NUMBER) ||
            fabs(number_real(&distance->literal.number)) <= BUFFER_MOST_M ||
            place_fail(distance->place, resolver->error, "a buffer may be at most %d metres wide",
                       BUFFER_MOST_M));
}

static bool fit_scalar_argument(struct resolver *resolver, struct node *call, size_t index) {
    const struct scalar_function *function = &scalar_functions[call->variant];
    const struct node *argument = call->arguments[index];
    const char *expected = function->check && argument->kind == NODE_LITERAL
                               ? function->check(index, &argument->literal)
                               : NULL;
    return !expected || place_fail(argument->place, resolver->error, "expected %s", expected);
}

static bool fit_operand(struct resolver *resolver, struct node *node, size_t index) {
    switch (node->kind) {
    case NODE_COMPARE:
    case NODE_BETWEEN:
    case NODE_IN:
        return index == 0 || convert_pair(resolver, operand(node, 0), operand(node, index));
    case NODE_INTERVAL:
    case NODE_TEMPORAL:
        return convert(resolver, operand(node, index), PROPERTY_T);
    case NODE_LIKE:
        return index == 0 || operand(node, 1)->literal.text.length <= MOST_PATTERN_BYTES ||
               place_fail(operand(node, 1)->place, resolver->error,
                          "a pattern may have at most %d bytes", MOST_PATTERN_BYTES);
    case NODE_ARITHMETIC:
        return convert(resolver, operand(node, index), PROPERTY_LON);
    case NODE_SCALAR:
        return fit_scalar_argument(resolver, node, index);
    case NODE_BUFFER:
        return index == 0 || fit_buffer_distance(resolver, operand(node, 1));
    default:
        return true;
    }
}

/* Once its arguments are resolved. */
static bool is_constant(const struct node *node) {
    for (size_t i = 0; i < node->count; i++)
        if (!is_constant(node->arguments[i]))
            return false;
    return node->kind != NODE_PROPERTY;
}

static bool resolve(struct resolver *resolver, struct node *node, unsigned kinds,
                    const char *expected) {
    if (node->kind == NODE_FUNCTION)
        return fail_unknown_function(node, resolver->error);
    if (!(kinds_of(node) & kinds))
        return place_fail(node->place, resolver->error, "expected %s", expected);
    for (size_t i = 0; i < operand_count(node); i++) {
        const struct signature *signature =
            &signatures[node->kind == NODE_BUFFER && i == 1 ? NODE_ARITHMETIC : node->kind];
        /* A function that chooses among its arguments may give a geometry, and so take one. */
        unsigned takes = signature->takes |
                         (node->kind == NODE_SCALAR ? kinds_of(node) & kinds & GEOMETRIES : 0);
        if (!resolve(resolver, operand(node, i), takes, signature->taken) ||
            !fit_operand(resolver, node, i))
            return false;
    }
    if ((node->kind == NODE_SPATIAL || node->kind == NODE_NEAR) &&
        node->arguments[0]->kind == NODE_LITERAL) {
        struct node *literal = node->arguments[0];
        node->arguments[0] = node->arguments[1];
        node->arguments[1] = literal;
        if (node->kind == NODE_SPATIAL)
            node->variant = relation_converse(node->variant);
    }
    /* Lists and intervals stay, because their values would point into the scope. */
    if (node->kind != NODE_LITERAL && (kinds_of(node) & (SCALARS | GEOMETRIES)) &&
        is_constant(node))
        become_literal(resolver, node, scope_suppose(&resolver->scope, node, NULL));
    return (kinds_of(node) & (kinds | 1U << DATUM_NULL)) ||
           place_fail(node->place, resolver->error, "expected %s", expected);
}

static bool resolve_root(struct node *node, unsigned kinds, const char *expected, struct pool *pool,
                         struct error *error) {
    struct resolver resolver = {.pool = pool, .error = error};
    bool is_sound = resolve(&resolver, node, kinds, expected);
    scope_destroy(&resolver.scope);
    return is_sound;
}

bool resolve_condition(struct node *node, struct pool *pool, struct error *error) {
    return resolve_root(node, BOOLEANS, A_CONDITION, pool, error);
}

bool resolve_value(struct node *node, struct pool *pool, struct error *error) {
    return resolve_root(node, SCALARS | GEOMETRIES,
                        "a number, text, a time, a boolean or a geometry", pool, error);
}

bool resolve_geometry(struct node *node, struct pool *pool, struct error *error) {
    return resolve_root(node, GEOMETRIES, "a geometry", pool, error);
}
