/* Opaque pieces of state in a snapshot, each of which goes back to the task that owns its keys. */
#pragma once

#include "store/snapshot.h"

struct keyed_states;

/* They are saved as batches of the caller's `kind`. */
struct keyed_states *keyed_states_new(unsigned kind, size_t key_count);
void keyed_states_free(struct keyed_states *states);

/* The keys are as for emitter_add(). Flush before the snapshot is finished. */
void keyed_states_add(struct keyed_states *states, struct snapshot *snapshot,
                      const struct value *keys, struct text bytes);
void keyed_states_flush(struct keyed_states *states, struct snapshot *snapshot);

/* Gets ready to read a batch that was saved, and returns the column of each key. */
const struct column *const *keyed_states_meet(struct keyed_states *states,
                                              const struct batch *batch);
/* The bytes of one row, aligned to 8. They last until the next call. */
struct text keyed_states_read(struct keyed_states *states, const struct batch *batch, size_t row);
