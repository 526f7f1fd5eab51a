#include "bolts/fence/zone_map.h"

void zone_map_init(struct zone_map *map, double margin_m, int64_t dwell_ms) {
    *map = (struct zone_map){margin_m, dwell_ms, atlas_new(),
                             g_ptr_array_new_with_free_func((GDestroyNotify)evaluator_free),
                             g_hash_table_new(g_str_hash, g_str_equal)};
}

static void free_fence(void *name, void *pointer, void *unused) {
    struct fence *fence = pointer;
    (void)unused;
    zone_release(fence->zone);
    g_free(fence->figures);
    g_free(name);
    g_free(fence);
}

void zone_map_destroy(struct zone_map *map) {
    g_ptr_array_unref(map->evaluators);
    atlas_free(map->atlas);
    g_hash_table_foreach(map->fences, free_fence, NULL);
    g_hash_table_unref(map->fences);
}

struct fence *zone_map_fence(struct zone_map *map, struct text name) {
    g_autofree char *key = g_strndup(name.bytes, name.length);
    struct fence *fence = g_hash_table_lookup(map->fences, key);
    if (!fence) {
        fence = g_new0(struct fence, 1);
        map->fence_count++;
        g_hash_table_insert(map->fences, fence->name = g_steal_pointer(&key), fence);
    }
    return fence;
}

void zone_map_set(struct zone_map *map, struct fence *fence, struct zone *zone) {
    for (size_t i = 0; fence->zone && i < fence->zone->part_count; i++) {
        atlas_remove(map->atlas, fence->figures[i]);
        evaluator_free(g_steal_pointer(&map->evaluators->pdata[fence->figures[i]]));
    }
    g_clear_pointer(&fence->zone, zone_release);
    if (!zone)
        return;
    fence->zone = zone_share(zone);
    fence->figures = g_renew(uint32_t, fence->figures, zone->part_count);
    fence->margin_m = zone->margin_m >= 0 ? zone->margin_m : map->margin_m;
    fence->dwell_ms = zone->dwell_ms >= 0 ? zone->dwell_ms : map->dwell_ms;
    map->has_had_dwell |= fence->dwell_ms > 0;
    map->has_had_filters |= zone->filters != NULL;
    for (size_t i = 0; i < zone->part_count; i++) {
        const struct zone_part *part = &zone->parts[i];
        uint32_t figure = fence->figures[i] = atlas_add(map->atlas, part->shape, part->radius_m);
        atlas_figure(map->atlas, figure)->owner = fence;
        g_ptr_array_set_size(map->evaluators, (int)MAX(map->evaluators->len, figure + 1));
        map->evaluators->pdata[figure] = part->filter ? evaluator_new(part->filter) : NULL;
    }
}

void zone_map_drop(struct zone_map *map, struct fence *fence) {
    g_hash_table_remove(map->fences, fence->name);
    map->fence_count--;
    free_fence(fence->name, fence, NULL);
}
