/* The records of numbered groups, as one JSON array for each. They are in the order of their
 * sources, or of their text if they have none, so that threads never decide it. */
#pragma once

#include "core/batch.h"

struct record_lists;

struct record_lists *record_lists_new(void);
void record_lists_free(struct record_lists *lists);
void record_lists_clear(struct record_lists *lists);

/* Adds each row to the group `groups[row]`. */
void record_lists_add(struct record_lists *lists, const struct batch *batch,
                      const uint32_t *groups);
size_t record_lists_bytes(const struct record_lists *lists);

/* After the last add, for each group in turn from 0. The text lasts until the next call. */
struct text record_lists_next(struct record_lists *lists, uint32_t group);
