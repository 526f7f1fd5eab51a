/* Turns what a zone's clocks show into UTC, also in the hour that they show twice. */
#pragma once

#include "core/text.h"

#include <glib.h>

struct local_time {
    GTimeZone *zone;           /* NULL for UTC. */
    const int64_t *arrival_ms; /* When the record at hand came, or TIME_NONE. It may be NULL. */
    struct text id;            /* Of the record at hand, or empty. */
    /* A round is a run of results within a minute of its first. These are the last round's time, or
     * TIME_NONE; how far that was from the one before; and if that is as far as clocks go back, the
     * ids in it. */
    int64_t round_ms, step_ms;
    GHashTable *round_ids;
    /* Around the last local day: the zone's offsets before and from an instant. */
    int64_t day_ms, change_ms, before_ms, after_ms;
};

/* The name that GLib has for a zone as people write it, interned; or NULL if there is none. */
const char *zone_name_of(const char *text);

/* `zone_name` is from zone_name_of(), or NULL for UTC. */
void local_time_init(struct local_time *local, const char *zone_name);
void local_time_destroy(struct local_time *local);

/* For input that is read again from its start. */
void local_time_forget(struct local_time *local);

/* Whether the zone's clocks have changed since 1970, so that a result can depend on the last. */
bool local_time_looks_back(const struct local_time *local);

/* Of a time that is shown twice: the one at which the record arrived, else that which goes on from
 * the last results, else the first. One that is never shown is from a clock that has yet to be put
 * forward. There must be a zone. */
int64_t local_time_to_utc(struct local_time *local, int64_t shown_ms);
