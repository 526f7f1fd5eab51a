#include "filter/tree.h"

#include "geo/mend.h"

enum {
    QUOTED_CHARACTERS = 30
};

/* Real data has the likes of 180.00000000000006, and users copy from it. */
#define COORDINATE_SLACK 1e-9

const char *const core_property_names[] = {"id", "t", "lon", "lat", "geom"};

__attribute__((format(printf, 3, 0))) static void fail(struct place place, struct error *error,
                                                       const char *format, va_list arguments) {
    g_autofree char *problem = g_strdup_vprintf(format, arguments);
    const char *line_end = memrchr(place.source, '\n', (size_t)(place.at - place.source));
    const char *line = line_end ? line_end + 1 : place.source, *end = place.at;
    for (int i = 0; i < QUOTED_CHARACTERS && *end && *end != '\n' && *end != '\r'; i++)
        end = g_utf8_next_char(end);
    g_autoptr(GString) where = g_string_new(NULL);
    if (line_end)
        g_string_printf(where, "line %zu, ",
                        text_count(text_between(place.source, line), '\n') + 1);
    g_string_append_printf(where, "column %ld, at ", g_utf8_pointer_to_offset(line, place.at) + 1);
    if (*place.at)
        g_string_append_printf(where, "`%.*s%s`", (int)(end - place.at), place.at,
                               *end ? "..." : "");
    else
        g_string_append(where, "the end");
    error_set(error, ERROR_CONFIG, "%s: %s", where->str, g_strdelimit(problem, "\r\n", ' '));
    /* Quotations are cut by bytes, perhaps within a character. */
    for (const char *bad; !g_utf8_validate(error->message, -1, &bad);)
        error->message[bad - error->message] = '?';
}

bool place_fail(struct place place, struct error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fail(place, error, format, arguments);
    va_end(arguments);
    return false;
}

struct node *tree_fail(struct tree *tree, const char *at, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fail((struct place){tree->source, at}, tree->error, format, arguments);
    va_end(arguments);
    return NULL;
}

struct node *tree_fail_too_deep(struct tree *tree, const char *at) {
    return tree_fail(tree, at, "the filter is nested more than %d deep", TREE_MOST_DEPTH);
}

struct node *tree_node(struct tree *tree, const char *at, enum node_kind kind) {
    struct node *node = POOL_NEW(tree->pool, struct node, 1);
    node->kind = kind;
    node->place = (struct place){tree->source, at};
    return node;
}

struct node *tree_append(struct tree *tree, struct node *node, struct node *argument) {
    if (!node || !argument)
        return NULL;
    if (argument->depth >= TREE_MOST_DEPTH)
        return tree_fail_too_deep(tree, node->place.at);
    if (node->count == node->room) {
        node->room = MAX(4, 2 * node->room);
        struct node **arguments = POOL_NEW(tree->pool, struct node *, node->room);
        for (size_t i = 0; i < node->count; i++)
            arguments[i] = node->arguments[i];
        node->arguments = arguments;
    }
    node->arguments[node->count++] = argument;
    node->depth = MAX(node->depth, argument->depth + 1);
    return node;
}

struct node *tree_literal(struct tree *tree, const char *at, struct datum literal) {
    struct node *node = tree_node(tree, at, NODE_LITERAL);
    node->literal = literal;
    if (literal.text.bytes)
        node->literal.text = pool_copy(tree->pool, literal.text);
    return node;
}

struct node *tree_number(struct tree *tree, const char *at, struct text spelling) {
    struct datum literal = {.kind = DATUM_NUMBER, .text = spelling};
    if (!number_parse(spelling, true, &literal.number))
        return tree_fail(tree, at, "the number is too long");
    return tree_literal(tree, at, literal);
}

struct node *tree_property(struct tree *tree, const char *at, struct text name) {
    struct node *node = tree_node(tree, at, NODE_PROPERTY);
    node->name = pool_copy(tree->pool, name).bytes;
    while (node->variant < PROPERTY_FIELD &&
           strcmp(node->name, core_property_names[node->variant]) != 0)
        node->variant++;
    return node;
}

struct node *tree_geometry(struct tree *tree, const char *at, struct shape *shape) {
    if (!shape)
        return tree_fail(tree, at, "%s", tree->error->message);
    pool_keep_shape(tree->pool, shape);
    struct envelope envelope = shape->envelope;
    if (MAX(-envelope.west, envelope.east) > 180 + COORDINATE_SLACK ||
        MAX(-envelope.south, envelope.north) > 90 + COORDINATE_SLACK)
        return tree_fail(tree, at,
                         "coordinates must be a longitude from -180 to 180, then a latitude from "
                         "-90 to 90");
    const struct shape *valid = pool_keep_shape(tree->pool, shape_repair(shape));
    return tree_literal(tree, at, datum_geometry(valid ? valid : shape));
}

bool node_equal(const struct node *a, const struct node *b) {
    if (a->kind != b->kind || a->variant != b->variant || a->count != b->count ||
        a->literal.kind != b->literal.kind || a->literal.is_date != b->literal.is_date ||
        !datum_same(&a->literal, &b->literal))
        return false;
    for (size_t i = 0; i < a->count; i++)
        if (!node_equal(a->arguments[i], b->arguments[i]))
            return false;
    return (a->kind != NODE_PROPERTY && a->kind != NODE_FUNCTION) || strcmp(a->name, b->name) == 0;
}
