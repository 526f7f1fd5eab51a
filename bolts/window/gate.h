/* Decides which records a task takes. Live, every task is sent them all, so that each can follow
 * stream time row by row, and lateness depends neither on batches nor on the number of tasks. */
#pragma once

#include "bolts/window/slices.h"

struct gate {
    const struct window_plan *plan;
    struct task *task;
    int64_t lateness_ms;
    int64_t closed_ms; /* Windows that end by then get no more records. It never goes back. */
    GArray *hashes, *taken_rows, *late_rows;
    struct builder taken, late;
    bool has_met_untimed;
};

void gate_init(struct gate *gate, const struct window_plan *plan, int64_t lateness_ms,
               struct task *task);
void gate_destroy(struct gate *gate);

bool gate_all_are_timed(const struct batch *batch);

/* Gives the task's own records that have a time and are not late, until the next call. It counts
 * the others and sets the late aside. `reported_ms` is stream time after the batch, or TIME_NONE
 * where nothing is late. It starts at `*next_row` and moves that on: to the end of the batch, or to
 * a straggler, before which the windows that end by `closed_ms` must be closed. */
const struct batch *gate_admit(struct gate *gate, const struct batch *batch, int64_t reported_ms,
                               size_t *next_row);

/* After a whole batch, or when only the time has moved. */
void gate_advance(struct gate *gate, int64_t now_ms);

/* Whether each task should be sent every record. That makes lateness exact, but only where the
 * records have one order. */
static inline bool gate_sees_all_keys(const struct window_plan *plan, const struct inflow *inflow) {
    return inflow->is_endless && inflow->is_from_one_reader && plan->key_count > 0;
}
