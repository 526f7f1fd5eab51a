#include "geo/relations.h"

#include "geo/geos.h"

enum {
    GEOS_FAILED = 2
};

struct operand {
    GEOSContextHandle_t context;
    GEOSGeometry *geometry;
    const GEOSPreparedGeometry *prepared;
};

struct relater {
    GEOSContextHandle_t context;
    GHashTable *lasting; /* Shape to operand. */
};

static void operand_free(void *pointer) {
    struct operand *operand = pointer;
    GEOSPreparedGeom_destroy_r(operand->context, operand->prepared);
    GEOSGeom_destroy_r(operand->context, operand->geometry);
    g_free(operand);
}

struct relater *relater_new(void) {
    struct relater *relater = g_new(struct relater, 1);
    relater->context = GEOS_init_r();
    relater->lasting = g_hash_table_new_full(NULL, NULL, NULL, operand_free);
    return relater;
}

void relater_free(struct relater *relater) {
    if (!relater)
        return;
    g_hash_table_destroy(relater->lasting);
    GEOS_finish_r(relater->context);
    g_free(relater);
}

static struct operand *operand_new(GEOSContextHandle_t context, const struct shape *shape) {
    struct operand *operand = g_new(struct operand, 1);
    operand->context = context;
    operand->geometry = geos_from_shape(context, shape);
    operand->prepared = GEOSPrepare_r(context, operand->geometry);
    return operand;
}

static char test_plainly(GEOSContextHandle_t context, enum relation relation, const GEOSGeometry *a,
                         const GEOSGeometry *b) {
    static char (*const tests[])(GEOSContextHandle_t, const GEOSGeometry *,
                                 const GEOSGeometry *) = {
        [RELATION_INTERSECTS] = GEOSIntersects_r, [RELATION_EQUALS] = GEOSEquals_r,
        [RELATION_TOUCHES] = GEOSTouches_r,       [RELATION_WITHIN] = GEOSWithin_r,
        [RELATION_CONTAINS] = GEOSContains_r,     [RELATION_OVERLAPS] = GEOSOverlaps_r,
        [RELATION_CROSSES] = GEOSCrosses_r,
    };
    return tests[relation](context, a, b);
}

static int test(enum relation relation, const GEOSGeometry *a, const struct operand *b) {
    GEOSContextHandle_t context = b->context;
    char answer;
    if (relation == RELATION_INTERSECTS)
        answer = GEOSPreparedIntersects_r(context, b->prepared, a);
    else if (relation == RELATION_WITHIN)
        answer = GEOSPreparedContains_r(context, b->prepared, a);
    else
        answer = test_plainly(context, relation, a, b->geometry);
    if (answer != GEOS_FAILED)
        return answer;
    GEOSGeometry *sound_a = geos_repair(context, a), *sound_b = geos_repair(context, b->geometry);
    if (sound_a && sound_b)
        answer = test_plainly(context, relation, sound_a, sound_b);
    GEOSGeom_destroy_r(context, sound_a);
    GEOSGeom_destroy_r(context, sound_b);
    return answer;
}

bool relater_test(struct relater *relater, enum relation relation, const struct shape *a,
                  const struct shape *b, bool b_lasts, bool *holds) {
    bool is_opposite = relation == RELATION_DISJOINT;
    *holds = is_opposite;
    if (!envelopes_meet(a->envelope, b->envelope))
        return true;
    struct operand *operand = b_lasts ? g_hash_table_lookup(relater->lasting, b) : NULL;
    if (!operand) {
        operand = operand_new(relater->context, b);
        if (b_lasts)
            g_hash_table_insert(relater->lasting, (void *)b, operand);
    }
    GEOSGeometry *geometry = geos_from_shape(relater->context, a);
    int answer = test(is_opposite ? RELATION_INTERSECTS : relation, geometry, operand);
    GEOSGeom_destroy_r(relater->context, geometry);
    if (!b_lasts)
        operand_free(operand);
    *holds = (answer == 1) != is_opposite;
    return answer != GEOS_FAILED;
}
