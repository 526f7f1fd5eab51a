/* Makes records of pairs of rows from two batches, and emits those that meet the pairs' filter. It
 * is to joins without a predicate what pairing.h is to spatial ones. */
#pragma once

#include "bolts/join/config.h"

/* Some rows of one side. */
struct picks {
    const struct batch *batch; /* NULL if no pair has a record of this side. */
    const uint32_t *rows;      /* On the right, a row may be NO_FEATURE. */
};

struct coupler;

struct coupler *coupler_new(const struct join_config *config, struct task *task);
void coupler_free(struct coupler *coupler);

/* Emits at most one batch, from the start of `count` pairs. Returns how many it has dealt with. */
size_t coupler_emit(struct coupler *coupler, struct picks left, struct picks right, size_t count);

/* Once the input has ended: fails if the options read a field that no pair could have. */
bool coupler_end(struct coupler *coupler, struct error *error);
