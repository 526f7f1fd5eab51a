/* The changes that have been made to zones while running, in a journal. docs/fences.md gives the
 * layout. */
#pragma once

#include "store/journal.h"
#include "store/zone.h"

#define ZONES_FOLDER "zones"

/* Stored. */
struct edit_stamp {
    uint64_t number;             /* It grows, but not by one. */
    int64_t reported_ms, now_ms; /* Stream time. */
};

struct zone_edit {
    struct edit_stamp stamp;
    char *name;
    struct zone *zone; /* NULL if it is removed. */
};

void zone_edit_free(void *edit);

/* Appends those from `place` on that are numbered above `after` to an array of pointers, in order.
 */
bool zone_edits_read(const char *folder, struct journal_place *place, uint64_t after,
                     GPtrArray *edits, struct error *error);

/* Appends to what will be one entry of the journal. */
void zone_edit_write(GString *entry, const struct zone_edit *edit);
