/* One task's zones, found by place and by name. */
#pragma once

#include "geo/atlas.h"
#include "store/zone.h"

/* What a name stands for. It outlasts changes to its zone. */
struct fence {
    char *name;
    struct zone *zone; /* NULL once it is removed. */
    uint32_t *figures; /* Of the zone's parts. */
    double margin_m;
    int64_t dwell_ms;
    size_t targets, visits; /* Those in it; and those at its lines too. */
};

struct zone_map {
    double margin_m; /* These two are for zones that have none of their own. */
    int64_t dwell_ms;
    struct atlas *atlas; /* A figure's owner is its fence. */
    /* By the number of their figure. NULL for one that is for every report. */
    GPtrArray *evaluators;
    GHashTable *fences;
    size_t fence_count;
    bool has_had_filters, has_had_dwell;
};

void zone_map_init(struct zone_map *map, double margin_m, int64_t dwell_ms);
void zone_map_destroy(struct zone_map *map);

/* A new one has no zone. */
struct fence *zone_map_fence(struct zone_map *map, struct text name);
/* Shares the zone, which may be NULL. */
void zone_map_set(struct zone_map *map, struct fence *fence, struct zone *zone);
/* For a fence with no zone and no visits. */
void zone_map_drop(struct zone_map *map, struct fence *fence);
