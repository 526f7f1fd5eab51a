/* Follows targets through zones, a report at a time, and emits the events. They follow from each
 * target's reports and when those were heard, and not from when this is called. */
#pragma once

#include "bolts/common/events.h"
#include "bolts/common/expiry.h"
#include "bolts/fence/passage.h"

extern const char *const fence_event_fields[];

struct tracker {
    /* Set these before tracker_start(). */
    struct expiry expiry;
    int64_t gap_ms, lateness_ms;

    struct zone_map map;
    struct roster roster;
    struct passage_judge *judge;
    GArray *events;
    GString *occasion;
    struct event_rows rows;
    struct clocks clocks;               /* Its owner keeps them going. */
    int64_t next_sweep_ms[CLOCK_COUNT]; /* Nobody expires before this. */
};

/* The map must have been set up. */
void tracker_start(struct tracker *tracker, struct task *task);
void tracker_destroy(struct tracker *tracker);

/* `heard_ms` is when the report came, by its clock. False if it is late. */
bool tracker_take(struct tracker *tracker, const struct batch *batch, size_t row, uint32_t number,
                  int64_t heard_ms);

bool tracker_needs_sweep(const struct tracker *tracker);

/* Expires targets. It visits them all, so call it only if it is needed. Returns
 * NULL, or if some are worth forgetting, which are to be kept; the caller frees that. */
bool *tracker_sweep(struct tracker *tracker);

/* Ends the visits to all the fences whose zones are gone, which are these, and drops them from the
 * map. `now_ms` is in stream time. */
void tracker_close_fences(struct tracker *tracker, const GSList *fences, int64_t now_ms);
