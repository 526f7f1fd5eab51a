/* All the layers of one run. Any thread may use it. */
#pragma once

#include "layers/layer.h"
#include "topology/run.h"

struct shelf;

/* Ends with NULL. It lists only those that this run can have, and never changes. */
const struct layer *const *shelf_layers(const struct shelf *shelf);
const struct layer *shelf_find(const struct shelf *shelf, const char *name); /* Or NULL. */

const struct run *shelf_run(const struct shelf *shelf);
