/* Puts a builder's rows in the order that segments have them: by id, then week, then time, then as
 * they came. Within a week, rows with no id go by their Z value instead. */
#pragma once

#include "core/builder.h"
#include "core/row_order.h"

/* The rows of one id. */
struct target_run {
    uint32_t first, count;
};

static inline struct text target_run_id(const struct batch *batch, struct target_run run) {
    return row_id(batch, run.first);
}

/* The key group that owns the run's target. */
unsigned target_run_group(const struct batch *batch, struct target_run run);

/* The builder has every part. Returns an array of the runs, in order. */
GArray *order_by_target(struct builder *builder);

/* Removes the marked rows from an ordered builder, and from its runs. */
void remove_marked_rows(struct builder *builder, GArray *runs, const bool *is_marked);
