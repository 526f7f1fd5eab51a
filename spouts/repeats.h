/* Finds the reports of a polled answer that were in the answer before it too. */
#pragma once

#include "core/batch.h"
#include "core/tally.h"

/* Zero at first. */
struct repeats {
    struct tally earlier, current; /* Times, by target and place, and by stretch of time. */
    size_t most;
};

void repeats_destroy(struct repeats *repeats);
/* Only the first `most` of its reports will be remembered. */
void repeats_start_answer(struct repeats *repeats, size_t most);

/* Lists the rows that are new, and returns how many. The batch has points and tracks. */
size_t repeats_find_new(struct repeats *repeats, const struct batch *batch, uint32_t *rows);
