/* Works out how far a spout's reports move stream time. A stray report must not move it, because
 * that would expire every other target. */
#pragma once

#include "topology/component.h"

/* Zero at first. */
struct source_clock {
    bool has_timed_reports;
    bool saw_leap; /* The last report was far ahead, and the next must confirm that. */
};

/* The time that the batch has reached, or TIME_NONE. `time` is the spout's so far. */
int64_t source_clock_read(struct source_clock *clock, const struct batch *batch,
                          struct stream_time time, bool is_live);
