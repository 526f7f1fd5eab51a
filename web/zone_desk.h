/* Shares the book of a running fence bolt's zones among requests, and with a cluster. */
#pragma once

#include "cluster/shared_zones.h"
#include "store/zone_book.h"
#include "topology/run.h"

struct zone_desk {
    const struct run *run;
    const struct node *node; /* Its fence bolt. */
    GMutex lock;
    struct zone_book *book;      /* NULL until it is needed. */
    struct shared_zones *shared; /* In a cluster. */
    uint64_t stamp;              /* Of the copy that the book was read from, or zero for a draft. */
};

/* NULL if no bolt takes edits. */
struct zone_desk *zone_desk_new(const struct run *run, const struct redis_address *cluster_queue);
void zone_desk_free(struct zone_desk *desk); /* NULL is allowed. */

/* As zone_book_list(), or NULL on failure. */
GPtrArray *zone_desk_list(void *desk, struct error *error);

bool zone_desk_edition(struct zone_desk *desk, struct zone_edition *edition, struct error *error);

/* It stays locked only if its book is open. One who `edits` must use zone_desk_unlock_edited(). */
bool zone_desk_lock(struct zone_desk *desk, bool edits, struct error *error);
void zone_desk_unlock(struct zone_desk *desk);
/* Returns whether the edit, if there `is_stored` one, is stored for good. */
bool zone_desk_unlock_edited(struct zone_desk *desk, bool is_stored, struct error *error);

/* Stamps an edit with the time of the slowest task, having first tidied the journal. */
struct edit_stamp zone_desk_begin_edit(struct zone_desk *desk);
/* Each node of a cluster must first copy it. */
bool zone_desk_is_spreading(const struct zone_desk *desk, struct edit_stamp stamp);
