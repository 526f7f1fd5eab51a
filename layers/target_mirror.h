/* The server's copy of the grid's targets. It exists only while somebody asks for it, and each time
 * it fetches only what has changed. Any thread may use it. */
#pragma once

#include "layers/keyed_table.h"
#include "topology/run.h"

struct target_mirror;

struct target_mirror *target_mirror_new(const struct run *run, const struct node *grid);
void target_mirror_free(struct target_mirror *mirror);

/* A table that reflects all that the tasks had consumed before this call. Release it. It waits, and
 * gives NULL on failure. */
struct keyed_table *target_mirror_take(struct target_mirror *mirror, struct error *error);
