/* Runs a topology that ends in the calling thread, a step at a time: one task for each node, which
 * hands its batches straight to the next. It is for short questions, where starting processes would
 * take longer than the answer. There are no checkpoints, and nothing may wait for input. */
#pragma once

#include "topology/topology.h"

struct chain;

/* It plans the topology, which must outlive it. */
struct chain *chain_open(struct topology *topology, struct error *error);
void chain_close(struct chain *chain); /* NULL is allowed. */

/* Any thread may take the next step. It is never STEP_WAITING. */
enum step chain_step(struct chain *chain, struct error *error);
