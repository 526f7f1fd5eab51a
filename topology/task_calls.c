/* What a task's hooks may call. */
#include "io/held_output.h"
#include "io/output.h"
#include "topology/task_inside.h"
#include "topology/task_place.h"

#include <time.h>

enum {
    LOSSES_LOGGED_IN_FULL = 100,
    /* Of one reason. That still renews the dead letters about once a second. */
    LOSSES_DESCRIBED_AT_ONCE = 50000,
    LOSSES_DESCRIBED_PER_MS = 10,
};

void task_set_time(struct task *task, int64_t time_ms) {
    task_follow_time(task, (struct stream_time){time_ms, time_ms});
}

struct stream_time task_time(const struct task *task) {
    return task->counts.mark.time;
}

void task_follow_time(struct task *task, struct stream_time time) {
    if (time.reported_ms <= task->counts.mark.time.reported_ms)
        return;
    task->counts.mark.time = time;
    task->counts.silence_ms = 0;
    task->has_run_on = false;
    if (task->node->traits.changes_times)
        task->counts.mark.clocks = clocks_all_at(time);
}

struct stream_time task_cluster_time(const struct task *task) {
    const struct run *picture = task->run->picture;
    struct stream_time furthest = task_time(task);
    EACH_NODE (node, picture->topology)
        for (unsigned i = 0; node->traits.queue && i < node->parallelism; i++) {
            struct task_status status = board_read(picture->board, node->first_task + i);
            if (status.state == TASK_RUNNING && status.time_ms > furthest.reported_ms)
                furthest = (struct stream_time){status.time_ms, status.now_ms};
        }
    return furthest;
}

const struct clocks *task_clocks(const struct task *task) {
    return &task->clocks;
}

void task_limit_time(struct task *task, int64_t most_ms) {
    task->has_time_limit = true;
    task->time_limit_ms = most_ms;
}

void task_show_life(struct task *task) {
    board_beat(task->run->board, task->slot);
}

void task_emit(struct task *task, const struct batch *batch) {
    struct task_counts *counts = &task->counts;
    if (batch->count == 0)
        return;
    task_show_life(task);
    if ((task_is_spout(task) || task->node->traits.picks_rows) && (batch->parts & PART_POINT))
        extent_add_points(&counts->mark.extent, batch->points, batch->count);
    if (task_is_spout(task))
        counts->account.received += batch_weight(batch);
    if ((task_is_spout(task) || task->node->traits.changes_times) && (batch->parts & PART_TRACK))
        task_set_time(
            task, source_clock_read(&counts->clock, batch, counts->mark.time,
                                    task->node->traits.is_live || task->facts.inflow.is_endless));
    counts->emitted += batch_weight(batch);
    task->deliver(task, batch, false);
}

void task_set_aside(struct task *task, const struct batch *batch) {
    if (batch->count > 0)
        task->deliver(task, batch, true);
}

bool task_has_credit(const struct task *task) {
    return !task->outbox || outbox_has_credit(task->outbox);
}

bool task_input_is_combined(const struct task *task) {
    return task->input_is_combined;
}

unsigned task_side(const struct task *task) {
    return task->side;
}

bool task_side_has_ended(const struct task *task, unsigned side) {
    return !(task->open_sides >> side & 1);
}

void task_pass_over_many(struct task *task, enum loss loss, uint64_t count) {
    task->counts.account.received += task_is_spout(task) ? count : 0;
    task->counts.account.losses[loss] += count;
}

/* Turns to describe a loss come at a steady rate, and may be taken some way ahead. The exact clock
 * would cost more than all the rest of a loss that is only counted. */
static int64_t current_turn(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (now.tv_sec * SECOND_MS + now.tv_nsec / 1000000) * LOSSES_DESCRIBED_PER_MS;
}

bool task_lose_in_flood(struct task *task, enum loss loss) {
    bool is_flood = task->losses_booked[loss] >= current_turn() + LOSSES_DESCRIBED_AT_ONCE;
    task_pass_over_many(task, loss, is_flood);
    return is_flood;
}

void task_lose(struct task *task, enum loss loss, const char *place, const char *cause,
               struct text record) {
    if (task_lose_in_flood(task, loss))
        return;
    int64_t turn = current_turn();
    task->losses_booked[loss] = MAX(task->losses_booked[loss], turn) + 1;
    task_pass_over(task, loss);
    task_show_life(task);
    if (task->is_quiet ||
        (task->dead_letters &&
         !dead_letters_add(task->dead_letters, &(struct dead_letter){loss, place, cause, record})))
        return;
    if (++task->losses_seen == LOSSES_LOGGED_IN_FULL + 1)
        log_line("%s: further bad records are all counted, but at most one a second is shown",
                 task->node->id);
    if (task->losses_seen > LOSSES_LOGGED_IN_FULL &&
        clock_steady_ms() < task->loss_logged_ms + SECOND_MS)
        return;
    task->loss_logged_ms = clock_steady_ms();
    log_line("%s: %s", place, cause);
}

void task_wait(struct task *task, int descriptor, int64_t timeout_ms) {
    task->wait_descriptor = descriptor;
    task->wait_timeout_ms = timeout_ms;
}

/* Silence before a crash counts again, so that the crash undoes no expiry. */
void task_let_time_run_on(struct task *task) {
    struct stream_time *time = &task->counts.mark.time;
    struct stream_time before = board_time(task->run->board, task->slot);
    if (task->counts.silence_ms >= SILENCE_STEP_MS) {
        time->now_ms += task->counts.silence_ms;
        task->counts.silence_ms = 0;
    }
    if (before.reported_ms == time->reported_ms)
        time->now_ms = MAX(time->now_ms, before.now_ms);
    board_post_time(task->run->board, task->slot, *time);
}

void task_set_caught_up(struct task *task, bool is_caught_up) {
    struct mark *mark = &task->counts.mark;
    if (is_caught_up && !mark->is_idle && task->node->traits.is_live &&
        mark->time.now_ms != TIME_NONE)
        task_let_time_run_on(task);
    mark->is_idle = is_caught_up;
}

/* With endless input and no checkpoints, it would be held for ever. */
static bool holds_standard_output(const struct task *task) {
    return task->facts.is_with_own_code && task->node->traits.writes_standard_output &&
           (task_place(task).has_checkpoints || task->node->traits.holds_input);
}

struct held_setup task_held_setup(struct task *task, unsigned index) {
    const struct task_facts *facts = &task->facts;
    g_autofree char *folder =
        g_strdup_printf("%s/held/%s.%u", facts->data_folder, task->node->id, index);
    return (struct held_setup){
        g_intern_string(folder), (struct held_progress *)task_lasting(task) + index,
        facts->is_durable, facts->is_resuming, task_place(task).has_checkpoints};
}

struct output *task_open_output(struct task *task, const char *path, bool grows,
                                struct error *error) {
    if (!holds_standard_output(task))
        return grows ? output_open_growing(path, task->facts.is_resuming, error)
                     : output_open(path, error);
    struct held_setup setup = task_held_setup(task, 0);
    return output_open_held(&setup, error);
}

void task_will_write(struct task *task) {
    if (task->status.has_written || holds_standard_output(task))
        return;
    task->status.has_written = true;
    board_post(task->run->board, task->slot, &task->status);
}

bool task_must_end(const struct task *task, const struct orders *orders) {
    bool is_rereading =
        task_is_spout(task) &&
        task->counts.account.received < *board_most_received(task->run->board, task->slot);
    bool can_read =
        !task->counts.mark.is_idle && !task->status.gauges.source_is_down && !orders->is_paused;
    return orders->order == ORDER_DRAIN && !(is_rereading && can_read);
}

bool task_is_taking_in(const struct task *task) {
    struct orders orders = board_orders(task->run->board);
    return (orders.order == ORDER_WORK || orders.order == ORDER_DRAIN) &&
           !task_must_end(task, &orders) && !orders.is_paused && !task->counts.mark.has_ended;
}

bool task_is_draining(const struct task *task) {
    return board_orders(task->run->board).order == ORDER_DRAIN;
}

void task_set_queued_time(struct task *task, int64_t queued_ms) {
    task->origin.queued_ms = queued_ms;
}

struct task_gauges *task_gauges(struct task *task) {
    return &task->status.gauges;
}

void *task_lock_shared(struct task *task) {
    return board_lock_shared(task->run->board, task->node);
}

void task_unlock_shared(struct task *task) {
    board_unlock_shared(task->run->board, task->node);
}

void *task_lasting(struct task *task) {
    return board_lasting(task->run->board, task->node);
}

uint64_t task_checkpoint_due(const struct task *task) {
    if (!task->node->is_restored || !task->run->checkpoints || task->is_behind)
        return 0;
    struct orders orders = board_orders(task->run->board);
    /* Bolts await this spout's first mark to learn whether it has posts, so it must look first. */
    if (task->node->traits.posted && !task->is_producing && !orders.is_paused)
        return 0;
    uint64_t due =
        node_is_source(task->node) ? orders.requested : inbox_mark(task->inbox)->checkpoint;
    return due > task->taken ? due : 0;
}

bool task_owes_checkpoint(const struct task *task) {
    return task_checkpoint_due(task) != 0;
}

const struct task_facts *task_facts(const struct task *task) {
    return &task->facts;
}

const struct extent *task_extent(const struct task *task) {
    return &task->counts.mark.extent;
}

void task_hold_checkpoint(struct task *task) {
    task->holds_checkpoint = true;
}

void task_settle_checkpoint(struct task *task, int error_number) {
    task->status.save_errno = task->status.save_errno ? task->status.save_errno : error_number;
    if (!task->holds_checkpoint && !task->is_writing_checkpoint)
        task->status.saved = task->taken;
}

void task_release_checkpoint(struct task *task, int error_number) {
    task->holds_checkpoint = false;
    task_settle_checkpoint(task, error_number);
}
