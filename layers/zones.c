#include "layers/zones.h"

#include "core/lock.h"
#include "formats/packed.h"
#include "layers/feature_table.h"
#include "store/zone.h"

struct zones_source {
    struct zone_list list;
    struct layer_kind kind;
    GMutex lock;
    GPtrArray *zones; /* That the table was made of. Both are NULL at first. */
    struct feature_table *table;
};

static bool add_zone(struct feature_table *table, const struct zone *zone, struct error *error) {
    struct packed_view view = {0};
    struct text rows = zone->rows;
    for (struct shape *shape;
         rows.length > 0 && packed_open(&view, rows, error) &&
         (shape = shape_of_row(&view.batch, batch_field(&view.batch, GEOMETRY_FIELD), 0, error));
         rows = text_after(rows, packed_claimed_size(rows)))
        feature_table_add(table, &view.batch, &shape);
    packed_view_destroy(&view);
    return rows.length == 0;
}

/* A zone never changes, and none that is held can have its address taken by another. */
static bool are_the_same(const GPtrArray *a, const GPtrArray *b) {
    return a && a->len == b->len &&
           (a->len == 0 || memcmp(a->pdata, b->pdata, a->len * sizeof *a->pdata) == 0);
}

static void forget_table(struct zones_source *source) {
    g_clear_pointer(&source->zones, g_ptr_array_unref);
    g_clear_pointer(&source->table, feature_table_release);
}

static void *open_zones(const struct layer *layer, struct error *error) {
    struct zones_source *source = layer->source;
    HOLD_LOCK(&source->lock);
    g_autoptr(GPtrArray) zones = source->list.read(source->list.context, error);
    if (!zones)
        return NULL;
    if (!are_the_same(source->zones, zones)) {
        forget_table(source);
        source->table = feature_table_new();
        for (guint i = 0; i < zones->len; i++)
            if (!add_zone(source->table, zones->pdata[i], error))
                return NULL;
        feature_table_seal(source->table);
        source->zones = g_steal_pointer(&zones);
    }
    return feature_table_share(source->table);
}

/* Its features get their keys as in a table of all zones, since they all have its name for ids. */
static bool tell_zone(const struct zone *zone, bool is_gone, struct change_sink sink,
                      struct error *error) {
    struct packed_view view = {0};
    struct text rows = zone->rows;
    for (uint64_t occurrence = 1; rows.length > 0 && packed_open(&view, rows, error);
         occurrence++) {
        struct batch feature = view.batch;
        feature.positions = &occurrence;
        if (!sink.take(sink.context, &feature, &is_gone, error))
            break;
        rows = text_after(rows, packed_claimed_size(rows));
    }
    packed_view_destroy(&view);
    return rows.length == 0;
}

/* The cursor is the list that has been told. Both are in the order of the names. */
static bool follow_zones(const struct layer *layer, void **cursor, struct change_sink sink,
                         struct error *error) {
    const struct zones_source *source = layer->source;
    g_autoptr(GPtrArray) zones = source->list.read(source->list.context, error);
    g_autoptr(GPtrArray) told = g_steal_pointer(cursor);
    if (!zones) {
        *cursor = g_steal_pointer(&told);
        return false;
    }
    if (!told)
        sink.restart(sink.context);
    for (guint next_old = 0, next_new = 0, told_count = told ? told->len : 0;
         next_old < told_count || next_new < zones->len;) {
        const struct zone *older = next_old < told_count ? told->pdata[next_old] : NULL,
                          *newer = next_new < zones->len ? zones->pdata[next_new] : NULL;
        int order = older == newer ? 0
                    : !older       ? 1
                    : !newer       ? -1
                                   : strcmp(older->name, newer->name);
        if (older != newer && ((order <= 0 && !tell_zone(older, true, sink, error)) ||
                               (order >= 0 && !tell_zone(newer, false, sink, error))))
            return false;
        next_old += order <= 0;
        next_new += order >= 0;
    }
    *cursor = g_steal_pointer(&zones);
    return true;
}

static void free_source(void *pointer) {
    struct zones_source *source = pointer;
    forget_table(source);
    g_mutex_clear(&source->lock);
    g_free(source);
}

void zones_layer_offer(struct shelf *shelf, struct zone_list list) {
    struct zones_source *source = g_new(struct zones_source, 1);
    *source = (struct zones_source){list, feature_table_kind(open_zones)};
    source->kind.bytes = feature_table_bytes;
    source->kind.follow = follow_zones;
    source->kind.free_cursor = (GDestroyNotify)g_ptr_array_unref;
    g_mutex_init(&source->lock);
    shelf_add(shelf,
              (struct layer){"zones", "The zones that fences watch.", .kind = &source->kind,
                             .source = source, .parts = PART_ALL, .has_shapes = true,
                             .has_circles = true},
              free_source);
}
