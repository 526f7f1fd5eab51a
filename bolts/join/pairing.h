/* Turns matches into records, and emits them with only the parts that a task's consumers read. */
#pragma once

#include "bolts/join/matches.h"
#include "bolts/join/right_side.h"
#include "filter/formula.h"
#include "topology/component.h"

#define COUNT_FIELD "count"

struct pairing;

/* The right side and the formulas must outlive it. */
struct pairing *pairing_new(struct task *task, const struct right_side *right,
                            const struct formulas *formulas, bool gives_distance);
void pairing_free(struct pairing *pairing);

/* Emits one batch of the matches that remain, of which there must be some. */
void pairing_emit(struct pairing *pairing, const struct batch *left, struct matches *matches);

/* Emits one batch of right features from `first` on, each with its own of `counts`. Returns the
 * next feature. */
size_t pairing_emit_counts(struct pairing *pairing, const uint64_t *counts, size_t first);
