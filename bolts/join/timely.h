/* Tells the records of two sides that come in time from those that do not. The late ones of both
 * go to the bolt's second output, with their side in the field `late_side`. */
#pragma once

#include "bolts/join/keys.h"

/* For consume(): lists the rows that have a time and are not before `first_ms`, and returns how
 * many. If the task `is_in_charge` of the others, it counts them as lost and sets late ones aside.
 */
size_t timely_select(struct task *task, const struct batch *batch, int64_t first_ms,
                     bool is_in_charge, uint32_t *rows);

/* Logs why records are left out. */
void timely_explain(const struct task *task);
