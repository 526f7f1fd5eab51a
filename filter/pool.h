/* Memory that is released all at once. Nodes and steps can then share parts, and a parser that
 * fails has nothing to unwind. */
#pragma once

#include "geo/shape.h"

/* A zeroed one is empty. */
struct pool {
    GArray *holdings;
};

void pool_destroy(struct pool *pool);

/* Takes over `pointer`, and returns it. */
void *pool_keep(struct pool *pool, void *pointer, GDestroyNotify destroy);
struct shape *pool_keep_shape(struct pool *pool, struct shape *shape); /* NULL is allowed. */
/* Takes over all that `other` holds, and leaves it empty. */
void pool_merge(struct pool *pool, struct pool *other);

/* Zeroed. */
#define POOL_NEW(pool, type, count) ((type *)pool_keep(pool, g_new0(type, count), g_free))

/* A copy with a NUL after it. */
struct text pool_copy(struct pool *pool, struct text text);
