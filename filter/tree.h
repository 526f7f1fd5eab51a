/* The one tree of expressions, and what parsers build it with. */
#pragma once

#include "filter/datum.h"
#include "filter/pool.h"

enum {
    FILTER_MOST_BYTES = 1 << 20,
    TREE_MOST_DEPTH = 128,
};

enum node_kind {
    NODE_LITERAL,
    NODE_PROPERTY, /* Its variant is an enum property. */
    NODE_LIST,
    NODE_INTERVAL,
    NODE_FUNCTION, /* One that we do not know. */
    NODE_AND,
    NODE_OR,
    NODE_NOT,
    NODE_COMPARE, /* A set of enum order. */
    NODE_LIKE,
    NODE_BETWEEN,
    NODE_IN,
    NODE_IS_NULL,
    NODE_CASEI,
    NODE_ACCENTI,
    NODE_ARITHMETIC, /* An enum arithmetic. */
    NODE_SPATIAL,    /* An enum relation. */
    NODE_NEAR,       /* Two geometries, and a literal number of metres. */
    NODE_TEMPORAL,   /* An enum timing. */
    NODE_ARRAYS,     /* An enum set_relation. */
    NODE_AREA,
    NODE_LENGTH,
    NODE_DISTANCE,
    NODE_INTERSECTION,
    NODE_BUFFER,
    NODE_SCALAR, /* An index into scalar_functions. */
};

enum property {
    PROPERTY_ID,
    PROPERTY_T,
    PROPERTY_LON,
    PROPERTY_LAT,
    PROPERTY_GEOM,
    PROPERTY_FIELD,
};

extern const char *const core_property_names[PROPERTY_FIELD];

enum set_relation {
    SETS_EQUAL,
    SETS_CONTAIN,
    SETS_CONTAINED_BY,
    SETS_OVERLAP,
};

/* Where something was written. */
struct place {
    const char *source, *at; /* All the text, which ends with a NUL; and a byte of it. */
};

struct node {
    enum node_kind kind;
    unsigned variant;
    struct place place;
    const char *name;     /* Of a property, a function or an operator. */
    struct datum literal; /* Its text ends with a NUL. */
    size_t count, room;
    struct node **arguments;
    unsigned depth;
    unsigned parentheses; /* Round it in CQL text, where they may turn out to make arrays. */
    size_t field_index;   /* Among the filter's fields. */
};

/* Fails with an ERROR_CONFIG that gives the column and the text there. */
bool place_fail(struct place place, struct error *error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* A tree that is being built. The functions below return NULL if they fail, having set the error,
 * or if they are given a NULL node. `at` points into the source. */
struct tree {
    struct pool *pool;
    const char *source;
    struct error *error;
};

/* Always NULL. */
struct node *tree_fail(struct tree *tree, const char *at, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
struct node *tree_fail_too_deep(struct tree *tree, const char *at);

/* With no arguments yet. */
struct node *tree_node(struct tree *tree, const char *at, enum node_kind kind);
/* Adds an argument and returns `node`. */
struct node *tree_append(struct tree *tree, struct node *node, struct node *argument);

/* Text is copied. */
struct node *tree_literal(struct tree *tree, const char *at, struct datum literal);
struct node *tree_number(struct tree *tree, const char *at, struct text spelling);
struct node *tree_property(struct tree *tree, const char *at, struct text name);
/* Takes over the shape, which must lie on the globe. If it is NULL, the error is already set and
 * only gains the place. */
struct node *tree_geometry(struct tree *tree, const char *at, struct shape *shape);

static inline bool node_is_literal(const struct node *node, enum datum_kind kind) {
    return node->kind == NODE_LITERAL && node->literal.kind == kind;
}

static inline bool node_is_property(const struct node *node, enum property property) {
    return node->kind == NODE_PROPERTY && node->variant == property;
}

/* Whether two trees say the same in the same way, wherever and however they were written. */
bool node_equal(const struct node *a, const struct node *b);
