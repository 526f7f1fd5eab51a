#include "bolts/proximity/trail.h"

#include "core/value_order.h"

struct trail *trail_new(struct text id) {
    struct trail *trail = g_malloc(sizeof *trail + id.length + SHORT_TEXT_BYTES);
    char *bytes = memcpy(trail + 1, id.bytes, id.length);
    memset(bytes + id.length, 0, SHORT_TEXT_BYTES);
    *trail = (struct trail){&trail->first_fix, .room = 1, .untrimmed_until_ms = INT64_MIN,
                            .least_leash = NO_LEASH, .id = {bytes, id.length}};
    return trail;
}

void trail_free(struct trail *trail) {
    if (!trail)
        return;
    while (trail->pair_count > 0)
        pair_free(trail->pairs[0]);
    g_free(trail->pairs);
    if (trail->fixes != &trail->first_fix)
        g_free(trail->fixes);
    g_free(trail);
}

static void fit_room(struct trail *trail) {
    bool has_outgrown_first = trail->fixes == &trail->first_fix;
    trail->room = trail->count + trail->count / 2 + 2;
    trail->fixes = g_renew(struct fix, has_outgrown_first ? NULL : trail->fixes, trail->room);
    if (has_outgrown_first) {
        *trail->fixes = trail->first_fix;
        trail->berth = BERTH_NONE;
    }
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
    if (fewest >= trail->count || trail->untrimmed_until_ms >= time_ms ||
        (trail->untrimmed_until_ms = trail->fixes[fewest].sighting.time_ms) >= time_ms)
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
    *pair = (struct near_pair){
        {is_in_order ? a : b, is_in_order ? b : a}, {NO_LEASH, NO_LEASH}, since_ms};
    for (int i = 0; i < 2; i++) {
        struct trail *trail = pair->trails[i];
        if (trail->pair_count == trail->pair_room)
            trail->pairs =
                g_renew(struct near_pair *, trail->pairs, trail->pair_room += trail->pair_room + 2);
        trail->pairs[trail->pair_count++] = pair;
    }
    return pair;
}

void pair_free(struct near_pair *pair) {
    for (int i = 0; i < 2; i++) {
        struct trail *trail = pair->trails[i];
        struct near_pair **place = trail->pairs;
        while (*place != pair)
            place++;
        *place = trail->pairs[--trail->pair_count];
    }
    g_free(pair);
}

void pair_measure(struct near_pair *pair, struct stride first, struct stride second,
                  int64_t time_ms) {
    pair->place = stride_place(first, time_ms);
    pair->distance_cm = llround(100 * EARTH_RADIUS_M *
                                vector_angle_radians(pair->place, stride_place(second, time_ms)));
}

void pair_catch_up(struct near_pair *pair) {
    if (pair->leashes[0] == NO_LEASH)
        return;
    const struct trail *first = pair->trails[0], *second = pair->trails[1];
    int64_t time_ms = MIN(trail_last_ms(first), trail_last_ms(second));
    pair_measure(pair, trail_stride(first, trail_find(first, time_ms)),
                 trail_stride(second, trail_find(second, time_ms)), time_ms);
}

void pair_leash(struct near_pair *pair, const struct trail *trail, double leash) {
    size_t side = pair->trails[1] == trail;
    pair->leashes[side] = leash;
    pair->trails[side]->least_leash = MIN(trail->least_leash, leash);
}

void pair_unleash(struct near_pair *pair) {
    pair_catch_up(pair);
    for (int i = 0; i < 2; i++)
        pair_leash(pair, pair->trails[i], NO_LEASH);
}

void trail_unleash(struct trail *trail) {
    for (size_t i = 0; i < trail->pair_count; i++)
        pair_unleash(trail->pairs[i]);
}
