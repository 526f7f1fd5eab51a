/* Stores reports. */
#pragma once

#include "core/builder.h"
#include "store/history.h"

/* Once this succeeds, the rows are on the disk and readers see them, all at once; but not those
 * that were there already, which it adds to `duplicates`. The builder has every part. It is left in
 * another order, and without the duplicates, so that a failure can be tried again. */
bool history_add(struct history *history, struct builder *rows, uint64_t *duplicates,
                 struct error *error);
