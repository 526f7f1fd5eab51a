/* Hands a bolt its input, and moves the time of its output after it. */
#include "topology/task_inside.h"

static struct stream_time within_limit(const struct task *task, struct stream_time old,
                                       struct stream_time time) {
    if (!task->has_time_limit)
        return time;
    return (struct stream_time){MIN(time.reported_ms, MAX(old.reported_ms, task->time_limit_ms)),
                                MIN(time.now_ms, MAX(old.now_ms, task->time_limit_ms))};
}

/* A report that ends a silence takes its clock back, which what is passed on must show at once. */
static void read_clocks(struct task *task, const struct mark *input) {
    for (unsigned clock = 0; clock < CLOCK_COUNT; clock++) {
        struct stream_time *passed_on = &task->counts.mark.clocks.of[clock];
        task->clocks.of[clock] =
            task->facts.own_clocks >> clock & 1 ? input->clocks.of[clock] : input->time;
        if (!task->node->traits.changes_times)
            passed_on->now_ms = MIN(passed_on->now_ms, task->clocks.of[clock].now_ms);
    }
}

/* Until a newer record comes, it is silent as a spout is. Only what both the clock and its input's
 * time have moved counts: the input's may leap, and stands still while records are held up. */
static void run_on_with(struct task *task, const struct mark *input) {
    struct mark *mark = &task->counts.mark;
    int64_t input_ms = input->time.now_ms, steady_ms = clock_steady_ms();
    int64_t silent_ms = task->has_run_on ? CLAMP(input_ms - task->run_on_input_ms, 0,
                                                 steady_ms - task->run_on_steady_ms)
                                         : 0;
    task->counts.silence_ms += silent_ms;
    task->run_on_steady_ms = task->has_run_on ? task->run_on_steady_ms + silent_ms : steady_ms;
    task->run_on_input_ms = input_ms;
    task->has_run_on =
        task->facts.inflow.is_endless && mark->time.now_ms != TIME_NONE && input_ms != TIME_NONE;
    /* Stopping the run makes its input idle too, however much of that is still unread. */
    if (task->has_run_on && input->is_idle && !input->has_ended && !task_is_draining(task))
        task_let_time_run_on(task);
    mark->clocks = clocks_all_at(mark->time);
}

static void follow_input(struct task *task, const struct mark *input) {
    struct mark *mark = &task->counts.mark;
    if (!task->node->traits.picks_rows)
        extent_merge(&mark->extent, &input->extent);
    if (task->node->traits.sorts_by_time || mark->has_ended)
        return;
    mark->is_idle = input->is_idle;
    if (task->node->traits.changes_times) {
        run_on_with(task, input);
        return;
    }
    mark->time = within_limit(task, mark->time, input->time);
    for (unsigned clock = 0; clock < CLOCK_COUNT; clock++)
        mark->clocks.of[clock] = within_limit(task, mark->clocks.of[clock], task->clocks.of[clock]);
}

bool task_consume(struct task *task, const struct batch *batch, const struct mark *input,
                  struct error *error) {
    const struct component *component = task->node->component;
    read_clocks(task, input);
    /* What it emits now is ahead of the time that goes with it. */
    task->counts.mark.is_idle &= !batch || node_is_source(task->node) || task->is_producing;
    if (batch && !component->consume(task->state, batch, error))
        return false;
    task->counts.consumed += batch ? batch_weight(batch) : 0;
    /* What comes then is only the mark of a checkpoint, and must not disturb the bolt's ending. */
    if (component->advance && !task->is_producing)
        component->advance(task->state, input->time);
    task->is_behind = component->catch_up && !task->is_producing;
    if (!task->is_behind)
        follow_input(task, input);
    return true;
}

enum step task_catch_up(struct task *task, const struct mark *input, struct error *error) {
    enum step step = task->node->component->catch_up(task->state, error);
    task->is_behind = step != STEP_FINISHED;
    if (!task->is_behind)
        follow_input(task, input);
    return step;
}
