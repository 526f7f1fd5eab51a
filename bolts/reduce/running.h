/* Reduces input that does not end, and knows which groups have changed since they were emitted. */
#pragma once

#include "bolts/reduce/reduction.h"

struct running;

struct running *running_new(const struct reduce_config *config, size_t budget_bytes);
void running_free(struct running *running); /* NULL is allowed. */

/* Fails once the groups have outgrown the budget. */
bool running_add(struct running *running, const struct batch *batch, bool is_partial,
                 struct error *error);

bool running_has_changes(const struct running *running);
/* Makes the groups that have changed so far due. */
void running_start_round(struct running *running);
/* Fills an empty table with results that are due. False if there were none. */
bool running_write_due(struct running *running, struct builder *results);

void running_save(struct running *running, struct snapshot *snapshot);
bool running_restore(struct running *running, struct piece piece, struct error *error);
