/* Slices that have outgrown memory. They come back a 256th of the keys at a time, and in time
 * order, so that windows can close on the way. */
#pragma once

#include "bolts/window/slices.h"

struct spill;

struct spill *spill_new(const struct window_plan *plan, size_t budget_bytes);
void spill_free(struct spill *spill); /* NULL is allowed. */

/* Leaves them empty. */
bool spill_take(struct spill *spill, struct slices *slices, struct error *error);

/* After the last of those: adds some to `slices`, or gets ready to, and says how far their windows
 * must be closed before the next call. */
enum step spill_give_back(struct spill *spill, struct slices *slices, int64_t *until_ms,
                          struct error *error);
