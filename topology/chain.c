#include "topology/chain.h"

#include "topology/task_inside.h"

struct chained_task {
    struct task task;
    struct chain *chain;
    struct mark input;
};

struct chain {
    struct run run;
    struct error failure; /* Of a consumer, since emitting cannot fail. */
    unsigned next;        /* The first task that has not ended. */
    struct chained_task tasks[];
};

static bool feed(struct task *task, const struct batch *batch, const struct mark *input,
                 struct error *error) {
    bool is_well = task_consume(task, batch, input, error);
    while (is_well && task->is_behind)
        is_well = task_catch_up(task, input, error) != STEP_FAILED;
    return is_well;
}

/* With no batch, it only passes on the mark. */
static void deliver(struct task *task, const struct batch *batch, bool is_aside) {
    struct chain *chain = ((struct chained_task *)task)->chain;
    const struct mark *mark = &task->counts.mark;
    EACH_STREAM (stream, chain->run.topology) {
        struct chained_task *to = &chain->tasks[stream->to->first_task];
        if (stream->from != task->node || chain->failure.kind ||
            (batch && is_aside == !stream->output))
            continue;
        to->task.side = stream->side;
        /* Inputs are read one after another, so time must wait for the last of them. */
        if (!batch && mark->time.reported_ms > to->input.time.reported_ms)
            to->input.time = mark->time;
        extent_merge(&to->input.extent, &mark->extent);
        if (batch)
            feed(&to->task, batch, &(struct mark){MARK_START.time, to->input.extent},
                 &chain->failure);
    }
}

struct chain *chain_open(struct topology *topology, struct error *error) {
    EACH_NODE (node, topology) {
        node->parallelism = 1;
        node->facts.inflow.is_chained = true;
    }
    struct board *board = topology_plan(topology, error) ? board_new(topology, error) : NULL;
    if (!board)
        return NULL;
    struct chain *chain = g_malloc0(sizeof *chain + topology->task_count * sizeof *chain->tasks);
    chain->run = (struct run){topology, board};
    board_reset_shared(board);
    EACH_NODE (node, topology) {
        struct chained_task *member = &chain->tasks[node->first_task];
        *member = (struct chained_task){{&chain->run, node, node->first_task, node->facts,
                                         .deliver = deliver, .open_sides = UINT_MAX,
                                         .counts = {.mark = MARK_START}, .is_quiet = true},
                                        chain,
                                        MARK_START};
        if (!(member->task.state = node->component->open(node->config, &member->task, error))) {
            chain_close(chain);
            return NULL;
        }
    }
    return chain;
}

void chain_close(struct chain *chain) {
    if (!chain)
        return;
    for (struct chained_task *member = chain->tasks;
         member < chain->tasks + chain->run.topology->task_count; member++)
        if (member->task.state)
            member->task.node->component->close(member->task.state);
    board_free(chain->run.board);
    g_free(chain);
}

enum step chain_step(struct chain *chain, struct error *error) {
    struct task *task = &chain->tasks[chain->next].task;
    const struct component *component = task->node->component;
    enum step step = component->produce ? component->produce(task->state, error) : STEP_FINISHED;
    if (chain->failure.kind)
        *error = chain->failure;
    if (chain->failure.kind || step != STEP_FINISHED)
        return chain->failure.kind || step == STEP_FAILED ? STEP_FAILED : STEP_WORKED;
    deliver(task, NULL, false);
    if (++chain->next == chain->run.topology->task_count)
        return STEP_FINISHED;
    struct chained_task *next = &chain->tasks[chain->next];
    next->task.open_sides = 0;
    return task_is_spout(&next->task) || feed(&next->task, NULL, &next->input, error) ? STEP_WORKED
                                                                                      : STEP_FAILED;
}
