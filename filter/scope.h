/* Gives an expression's value for one row. This is what expressions mean: the faster ways in
 * evaluator.c are derived from it, or tested against it. */
#pragma once

#include "core/batch.h"
#include "filter/tree.h"
#include "geo/relations.h"

static inline unsigned property_part(enum property property) {
    return property == PROPERTY_FIELD ? PART_FIELDS
           : property < PROPERTY_LON  ? PART_TRACK
                                      : PART_POINT;
}

/* One thread's. A zeroed one serves for expressions that name no property. */
struct scope {
    const struct batch *batch;
    const struct column *geometries;    /* NULL if the batch has no GEOMETRY_FIELD. */
    const struct column *const *fields; /* By field index. NULL where the batch lacks one. */
    /* The ordinary fields that have the names of core ones, in a batch that lacks their part. */
    const struct column *core_fields[PROPERTY_GEOM];
    /* Optional: a field whose geometries, by row, are these. They outlive the scope. */
    const struct shape *const *lasting_shapes;
    size_t lasting_field;

    size_t row;
    const struct datum *stand_in;
    GPtrArray *buffers; /* GStrings, which are used again for each row. */
    size_t buffers_used;
    struct pool shapes; /* Read or made for the row. */
    struct relater *relater;
};

void scope_destroy(struct scope *scope);

/* The node must be resolved, and outlive the scope. The result lasts until the next call. */
struct datum scope_evaluate(struct scope *scope, const struct node *node, size_t row);
/* The same with no batch, as if every property had the value `stand_in`. */
struct datum scope_suppose(struct scope *scope, const struct node *node,
                           const struct datum *stand_in);
/* Makes the geometries of the last result last as long as a pool. */
void scope_hand_over(struct scope *scope, struct pool *pool);
