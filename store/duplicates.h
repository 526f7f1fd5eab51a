/* Finds the new reports that equal a stored one, or an earlier new one, in every field. */
#pragma once

#include "store/by_target.h"
#include "store/history.h"

/* `rows` are as order_by_target() left them, and `view` has every segment that might hold their
 * like. `is_duplicate` starts false. */
bool duplicates_mark(const struct batch *rows, const GArray *runs, const struct history_view *view,
                     bool *is_duplicate, size_t *count, struct error *error);
