#include "filter/pool.h"

struct holding {
    void *pointer;
    GDestroyNotify destroy;
};

void pool_destroy(struct pool *pool) {
    for (size_t i = 0; pool->holdings && i < pool->holdings->len; i++) {
        const struct holding *holding = &g_array_index(pool->holdings, struct holding, i);
        holding->destroy(holding->pointer);
    }
    g_clear_pointer(&pool->holdings, g_array_unref);
}

void *pool_keep(struct pool *pool, void *pointer, GDestroyNotify destroy) {
    if (!pool->holdings)
        pool->holdings = g_array_sized_new(false, false, sizeof(struct holding), 64);
    struct holding holding = {pointer, destroy};
    g_array_append_val(pool->holdings, holding);
    return pointer;
}

static void free_shape(void *shape) {
    shape_free(shape);
}

struct shape *pool_keep_shape(struct pool *pool, struct shape *shape) {
    return pool_keep(pool, shape, free_shape);
}

void pool_merge(struct pool *pool, struct pool *other) {
    for (size_t i = 0; other->holdings && i < other->holdings->len; i++) {
        const struct holding *holding = &g_array_index(other->holdings, struct holding, i);
        pool_keep(pool, holding->pointer, holding->destroy);
    }
    g_clear_pointer(&other->holdings, g_array_unref);
}

struct text pool_copy(struct pool *pool, struct text text) {
    char *copy = POOL_NEW(pool, char, text.length + 1);
    return (struct text){memcpy(copy, text.bytes, text.length), text.length};
}
