/* A task's place in its topology, for components that run users' code and must tell it, or name
 * it. None of this works in a chain. */
#pragma once

#include "topology/topology.h"

struct task_place {
    const struct topology *topology;
    const struct node *node;
    unsigned number;      /* Through the whole topology. */
    bool has_checkpoints; /* If not, a restart takes it back to the beginning. */
    bool has_ended;       /* Its output has, so it must emit no more. */
};

struct task_place task_place(const struct task *task);

/* In consume(): the number of the task that sent the batch. */
unsigned task_sender(const struct task *task);

/* As task_emit(), but to the one consuming task of that number, whatever the grouping. */
void task_emit_to(struct task *task, const struct batch *batch, unsigned number);
