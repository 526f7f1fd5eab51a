#include "bolts/proximity/trail.h"

#include "core/value_order.h"

struct trail *trail_new(struct text id) {
    struct trail *trail = g_malloc0(sizeof *trail + id.length + SHORT_TEXT_BYTES);
    trail->id = (struct text){memcpy(trail + 1, id.bytes, id.length), id.length};
    return trail;
}

void trail_free(struct trail *trail) {
    if (!trail)
        return;
    while (trail_pair_count(trail) > 0)
        pair_free(trail->pairs->pdata[0]);
    g_clear_pointer(&trail->pairs, g_ptr_array_unref);
    g_free(trail->fixes);
    g_free(trail);
}

static void fit_room(struct trail *trail) {
    trail->room = trail->count + trail->count / 2 + 2;
    trail->fixes = g_renew(struct fix, trail->fixes, trail->room);
}

void trail_add(struct trail *trail, struct fix fix) {
    if (trail->count == trail->room)
        fit_room(trail);
    trail->fixes[trail->count++] = fix;
}

uint32_t trail_find(const struct trail *trail, int64_t time_ms) {
    uint32_t low = 0, high = trail->count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (trail->fixes[middle].sighting.time_ms < time_ms)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void trail_trim(struct trail *trail, int64_t time_ms) {
    uint32_t fewest = trail->count / 4 + 1;
    if (fewest >= trail->count || trail->fixes[fewest].sighting.time_ms >= time_ms)
        return;
    uint32_t dropped = trail_find(trail, time_ms) - 1;
    trail->count -= dropped;
    memmove(trail->fixes, trail->fixes + dropped, trail->count * sizeof *trail->fixes);
    if (trail->count < trail->room / 4)
        fit_room(trail);
}

struct near_pair *pair_new(struct trail *a, struct trail *b, int64_t since_ms) {
    bool is_in_order = text_order(a->id, b->id) < 0;
    struct near_pair *pair = g_new(struct near_pair, 1);
    *pair = (struct near_pair){{is_in_order ? a : b, is_in_order ? b : a}, since_ms};
    for (int i = 0; i < 2; i++) {
        struct trail *trail = pair->trails[i];
        trail->pairs = trail->pairs ? trail->pairs : g_ptr_array_new();
        g_ptr_array_add(trail->pairs, pair);
    }
    return pair;
}

void pair_free(struct near_pair *pair) {
    for (int i = 0; i < 2; i++)
        g_ptr_array_remove_fast(pair->trails[i]->pairs, pair);
    g_free(pair);
}
