/* Published events cannot be taken back, so when input is read again that has already given some,
 * they must be recognised. They may come in another order. */
#pragma once

#include "core/batch.h"
#include "core/error.h"

enum {
    EVENT_REPEATS_MOST = 1 << 24
};

struct event_repeats;

/* Expects each event after `after` and up to `last` once more: the newest EVENT_REPEATS_MOST of
 * those that the log still has. It calls `beat` now and then. */
struct event_repeats *event_repeats_load(const char *data_folder, uint64_t after, uint64_t last,
                                         void (*beat)(void *context), void *context,
                                         struct error *error);
void event_repeats_free(struct event_repeats *repeats); /* NULL is allowed. */

/* Lists the rows that are new, and returns how many. The others are expected no longer. */
size_t event_repeats_sift(struct event_repeats *repeats, const struct batch *batch, uint32_t *rows);

size_t event_repeats_left(const struct event_repeats *repeats);
