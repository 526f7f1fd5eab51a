/* Progress of long work on standard error: a line that updates in place on a terminal, otherwise a
 * new line now and then. Work that ends within a second shows none. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct progress {
    int64_t started_ms, due_ms;
    bool is_terminal, is_showing;
};

struct progress progress_start(void);
/* Cheap to call often. `fraction` is from 0 to 1, or negative if the total is unknown. */
void progress_show(struct progress *progress, uint64_t records, double fraction);
void progress_finish(struct progress *progress);
