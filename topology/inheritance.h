/* Decides whose saved state each node of a run takes over, when the topology may have changed. */
#pragma once

#include "topology/checkpoints.h"

/* Matches today's nodes with those that a checkpoint saved, and fills `heritages`, which is indexed
 * by each node's first task. Saved nodes that none matches are set aside. It fails if a node would
 * throw state away or count input twice. With `explains` it logs what does not match. */
bool inheritance_settle(struct checkpoints *checkpoints, uint64_t checkpoint,
                        const struct topology *topology, bool explains, struct heritage *heritages,
                        struct error *error);
