/* What one report means for a target's visits. docs/fences.md gives the rules. */
#pragma once

#include "bolts/fence/roster.h"
#include "geo/hop.h"

enum fence_event_type {
    EVENT_ENTER,
    EVENT_EXIT,
    EVENT_DWELL,
    EVENT_CROSS,
};

struct fence_event {
    enum fence_event_type type;
    struct visit visit;
    int64_t time_ms;
    struct point point;
    bool is_interpolated;
    uint32_t ordinal; /* Among those of its fence in this passage. */
};

struct passage {
    const struct batch *batch; /* The report is one of its rows. */
    size_t row;
    bool is_joined; /* To the target's last report, by a hop. */
};

/* One thread's room to work in. */
struct passage_judge;

/* The map must outlive it. */
struct passage_judge *passage_judge_new(struct zone_map *map);
void passage_judge_free(struct passage_judge *judge);

/* Brings the target's visits up to the report, and adds to an ARRAY_NEW() of struct fence_event:
 * those of each fence in order. The rest of the target is still as of its last report. */
void judge_passage(struct passage_judge *judge, struct fenced_target *target,
                   struct passage passage, GArray *events);
