/* Turns closed windows into records. */
#pragma once

#include "bolts/window/slices.h"

/* Fills an empty list with a result's columns, and points to those after the core ones. Fails with
 * an ERROR_CONFIG if two would share a name. */
bool results_list_columns(const struct window_plan *plan, GPtrArray *names,
                          const char *const **fields, struct error *error);

struct results;

struct results *results_new(const struct window_plan *plan, const char *const *fields,
                            struct task *task);
void results_free(struct results *results);

/* Emits at most one batch of the windows that end by `until_ms`. Returns whether there may be more,
 * and then the rules of slices_close_next() hold. */
bool results_emit(struct results *results, struct slices *slices, int64_t until_ms);
