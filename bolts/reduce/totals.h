/* Reduces input that ends. Groups that outgrow the budget go to partitions as partial records, and
 * each partition is then reduced in the same way. */
#pragma once

#include "bolts/reduce/reduction.h"

struct totals;

struct totals *totals_new(const struct reduce_config *config, size_t budget_bytes);
void totals_free(struct totals *totals); /* NULL is allowed. */

bool totals_add(struct totals *totals, const struct batch *batch, bool is_partial,
                struct error *error);

/* After the last totals_add(): does a bounded piece of work, which may fill the table anew with
 * results. */
enum step totals_step(struct totals *totals, struct builder *results, struct error *error);
