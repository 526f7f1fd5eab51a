/* Leaves and tombstones that wait to go into a ledger. They are added in any order, and then taken
 * in that of their places; those of one place in the order in which they came. */
#pragma once

#include "replica/leaf.h"

/* A leaf with its facts, wherever it lies. */
struct item {
    struct leaf_facts facts;
    struct text leaf;
};

struct edits;

struct edits *edits_new(void);
void edits_free(struct edits *edits); /* NULL is allowed. */

/* Copies it, and returns how many more bytes it had to allocate. Not allowed once one has been
 * taken. */
size_t edits_add(struct edits *edits, const struct item *item);

/* Whether the next has a place of at most `last_place`. */
bool edits_reach(struct edits *edits, uint64_t last_place);
/* After that was true. Its leaf lives until edits_shed(). */
struct item edits_take(struct edits *edits);
/* Frees most of those that have been taken, so that what is made of them can have their memory. */
void edits_shed(struct edits *edits);
