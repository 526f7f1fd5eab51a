/* Topology files, which docs/topologies.md describes. */
#pragma once

#include "topology/topology.h"

/* Reads and plans a topology. `components` ends with NULL. The error names the file, the place in
 * it and the valid choices. */
struct topology *topology_load(const char *path, const struct component *const *components,
                               struct error *error);
