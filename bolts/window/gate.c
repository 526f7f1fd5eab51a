#include "bolts/window/gate.h"

#include "bolts/common/closing_time.h"
#include "core/array.h"
#include "core/hash.h"
#include "topology/task_place.h"

void gate_init(struct gate *gate, const struct window_plan *plan, int64_t lateness_ms,
               struct task *task) {
    *gate = (struct gate){plan,
                          task,
                          lateness_ms,
                          LONG_AGO_MS,
                          g_array_new(FALSE, TRUE, sizeof(uint64_t)),
                          g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                          g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    unsigned parts = task_facts(task)->input_parts & task_facts(task)->inflow.parts;
    builder_init(&gate->taken, parts, 1);
    builder_init(&gate->late, parts, 1);
}

void gate_destroy(struct gate *gate) {
    g_array_unref(gate->hashes);
    g_array_unref(gate->taken_rows);
    g_array_unref(gate->late_rows);
    builder_destroy(&gate->taken);
    builder_destroy(&gate->late);
}

static void close_up_to(struct gate *gate, int64_t now_ms) {
    if (now_ms != TIME_NONE)
        gate->closed_ms = MAX(gate->closed_ms, now_ms - gate->lateness_ms);
}

void gate_advance(struct gate *gate, int64_t now_ms) {
    close_up_to(gate, closing_time_ms(gate->task, now_ms, gate->lateness_ms));
}

static const struct batch *pick(struct builder *builder, const struct batch *batch,
                                const uint32_t *rows, size_t count) {
    return count == batch->count ? batch : builder_refill(builder, batch, rows, 0, count);
}

WIDE_LOOP static int64_t least_time_ms(const int64_t *times_ms, size_t count) {
    int64_t least_ms = INT64_MAX;
    for (size_t row = 0; row < count; row++)
        least_ms = MIN(least_ms, times_ms[row]);
    return least_ms;
}

bool gate_all_are_timed(const struct batch *batch) {
    return least_time_ms(batch->times_ms, batch->count) != TIME_NONE;
}

const struct batch *gate_admit(struct gate *gate, const struct batch *batch, int64_t reported_ms,
                               size_t *next_row) {
    const struct task_facts *facts = task_facts(gate->task);
    uint32_t first = (uint32_t)*next_row;
    *next_row = batch->count;
    if (!facts->inflow.is_endless && gate_all_are_timed(batch))
        return batch;
    const struct window_shape *shape = &gate->plan->shape;
    reported_ms = closing_time_ms(gate->task, reported_ms, gate->lateness_ms);
    size_t count = batch->count;
    uint64_t *hashes = array_resize(gate->hashes, count);
    uint32_t *taken = array_resize(gate->taken_rows, count),
             *late = array_resize(gate->late_rows, count);
    bool is_shared = facts->count > 1 && gate_sees_all_keys(gate->plan, &facts->inflow);
    if (is_shared && first == 0)
        hash_fields(batch, gate->plan->keys, hashes);
    size_t taken_count = 0, late_count = 0, untimed_count = 0;
    int64_t open_ms = window_first_open_ms(shape, gate->closed_ms);
    int64_t whole_ms = window_first_whole_ms(shape, gate->closed_ms), first_whole_ms = whole_ms;
    for (uint32_t row = first; row < count; row++) {
        int64_t time_ms = batch->times_ms[row];
        /* A record beyond stream time is a stray, or is ahead of a source that has a backlog. */
        if (time_ms > gate->closed_ms + gate->lateness_ms && time_ms <= reported_ms &&
            !(batch->flags[row] & REPORT_MISDATED)) {
            close_up_to(gate, time_ms);
            open_ms = window_first_open_ms(shape, gate->closed_ms);
            whole_ms = window_first_whole_ms(shape, gate->closed_ms);
        }
        bool is_own =
            !is_shared || key_group_owner(key_group(hashes[row]), facts->count) == facts->index;
        if (time_ms < whole_ms && time_ms >= open_ms && whole_ms > first_whole_ms && is_own) {
            *next_row = row;
            break;
        }
        taken[taken_count] = late[late_count] = row;
        taken_count += is_own & (time_ms >= open_ms);
        late_count += is_own & (time_ms < open_ms) & (time_ms != TIME_NONE);
        untimed_count += is_own & (time_ms == TIME_NONE);
    }
    if (untimed_count > 0 && !gate->has_met_untimed)
        log_line("%s: records with no time are dropped as untracked; a spout's option \"time\" "
                 "names the field that holds it",
                 task_place(gate->task).node->id);
    gate->has_met_untimed |= untimed_count > 0;
    task_pass_over_many(gate->task, LOSS_UNTRACKED, untimed_count);
    task_pass_over_many(gate->task, LOSS_LATE, late_count);
    if (facts->has_aside)
        task_set_aside(gate->task, pick(&gate->late, batch, late, late_count));
    return pick(&gate->taken, batch, taken, taken_count);
}
