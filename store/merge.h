/* Writes segments again, as one. */
#pragma once

#include "store/history.h"

#include <stdatomic.h>

/* Replaces segments that follow each other in one week, leaving out reports before `first_ms`. Its
 * memory is that of the result, and of the largest target. If `stops` becomes true it changes
 * nothing. The caller holds LOCK_REMOVING. */
bool history_merge(struct history *history, const struct segment_facts *inputs, size_t count,
                   int64_t first_ms, const atomic_bool *stops, struct error *error);
