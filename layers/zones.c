#include "layers/zones.h"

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
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&source->lock);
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
    g_mutex_init(&source->lock);
    shelf_add(shelf,
              (struct layer){"zones", "The zones that fences watch.", .kind = &source->kind,
                             .source = source, .parts = PART_ALL},
              free_source);
}
