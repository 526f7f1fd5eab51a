#include "geo/relations.h"

#include "geo/geos.h"

enum {
    GEOS_FAILED = 2,
    FEW_POSITIONS = 32,
};

struct operand {
    GEOSContextHandle_t context;
    GEOSGeometry *geometry;
    const GEOSPreparedGeometry *prepared; /* NULL until it is needed. */
    int size;                             /* In positions. */
};

struct relater {
    GEOSContextHandle_t context;
    GHashTable *lasting; /* Shape to operand. */
    const struct shape *held_shape;
    struct operand *held;
};

static void operand_free(void *pointer) {
    struct operand *operand = pointer;
    GEOSPreparedGeom_destroy_r(operand->context, operand->prepared);
    GEOSGeom_destroy_r(operand->context, operand->geometry);
    g_free(operand);
}

struct relater *relater_new(void) {
    struct relater *relater = g_new0(struct relater, 1);
    relater->context = GEOS_init_r();
    relater->lasting = g_hash_table_new_full(NULL, NULL, NULL, operand_free);
    return relater;
}

void relater_free(struct relater *relater) {
    if (!relater)
        return;
    relater_hold(relater, NULL);
    g_hash_table_destroy(relater->lasting);
    GEOS_finish_r(relater->context);
    g_free(relater);
}

void relater_hold(struct relater *relater, const struct shape *shape) {
    g_clear_pointer(&relater->held, operand_free);
    relater->held_shape = shape;
}

static struct operand *operand_new(GEOSContextHandle_t context, const struct shape *shape) {
    struct operand *operand = g_new(struct operand, 1);
    *operand = (struct operand){context, geos_from_shape(context, shape)};
    operand->size = GEOSGetNumCoordinates_r(context, operand->geometry);
    return operand;
}

static const GEOSPreparedGeometry *prepared(struct operand *operand) {
    if (!operand->prepared)
        operand->prepared = GEOSPrepare_r(operand->context, operand->geometry);
    return operand->prepared;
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

/* Preparing pays for the larger of the two, and only if that is tested again. */
static int test(enum relation relation, struct operand *a, struct operand *b, bool a_is_held) {
    GEOSContextHandle_t context = b->context;
    char answer;
    if (relation == RELATION_WITHIN) {
        answer = GEOSPreparedContains_r(context, prepared(b), a->geometry);
    } else if (relation == RELATION_CONTAINS && a_is_held) {
        answer = GEOSPreparedContains_r(context, prepared(a), b->geometry);
    } else {
        bool prepares_a = a_is_held && (a->size >= b->size || b->size < FEW_POSITIONS);
        answer = GEOSPreparedIntersects_r(context, prepared(prepares_a ? a : b),
                                          (prepares_a ? b : a)->geometry);
        if (answer && relation != RELATION_INTERSECTS)
            answer = test_plainly(context, relation, a->geometry, b->geometry);
    }
    if (answer != GEOS_FAILED)
        return answer;
    GEOSGeometry *sound_a = geos_repair(context, a->geometry),
                 *sound_b = geos_repair(context, b->geometry);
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
    bool is_held = a == relater->held_shape;
    struct operand *operand = b_lasts ? g_hash_table_lookup(relater->lasting, b) : NULL;
    if (!operand) {
        operand = operand_new(relater->context, b);
        /* To keep many small shapes costs more than to convert them again. */
        b_lasts &= !is_held || operand->size >= FEW_POSITIONS;
        if (b_lasts)
            g_hash_table_insert(relater->lasting, (void *)b, operand);
    }
    if (is_held && !relater->held)
        relater->held = operand_new(relater->context, a);
    struct operand *subject = is_held ? relater->held : operand_new(relater->context, a);
    int answer = test(is_opposite ? RELATION_INTERSECTS : relation, subject, operand, is_held);
    if (!is_held)
        operand_free(subject);
    if (!b_lasts)
        operand_free(operand);
    *holds = (answer == 1) != is_opposite;
    return answer != GEOS_FAILED;
}
