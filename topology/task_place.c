#include "topology/task_place.h"

#include "topology/task_inside.h"

struct task_place task_place(const struct task *task) {
    return (struct task_place){task->run->topology, task->node, task->slot,
                               task->node->is_restored && task->run->checkpoints,
                               task->counts.mark.has_ended};
}

unsigned task_sender(const struct task *task) {
    return inbox_sender(task->inbox);
}

void task_emit_to(struct task *task, const struct batch *batch, unsigned number) {
    outbox_aim(task->outbox, number);
    task_emit(task, batch);
    outbox_aim(task->outbox, UINT_MAX);
}
