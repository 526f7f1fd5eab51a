/* Makes core fields of the ordinary ones that are called id, t, lon and lat, by the rules that hold
 * for input. A record whose values cannot serve is rejected. */
#pragma once

#include "topology/component.h"

struct promoter;

/* Its records have `parts`, of which the batches that it is given lack `promoted`. */
struct promoter *promoter_new(struct task *task, unsigned parts, unsigned promoted);
void promoter_free(struct promoter *promoter); /* NULL is allowed. */

/* `flags` are those that the rows had as reports, or NULL. The batch's own list of fields is
 * changed. The result lasts until the next call. */
const struct batch *promoter_apply(struct promoter *promoter, struct batch *batch,
                                   const uint8_t *flags);
