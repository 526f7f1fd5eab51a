/* Allen's relations between intervals, and ISO 8601 durations. */
#pragma once

#include "filter/datum.h"

enum timing {
    TIMING_AFTER,
    TIMING_BEFORE,
    TIMING_CONTAINS,
    TIMING_DISJOINT,
    TIMING_DURING,
    TIMING_EQUALS,
    TIMING_FINISHED_BY,
    TIMING_FINISHES,
    TIMING_INTERSECTS,
    TIMING_MEETS,
    TIMING_MET_BY,
    TIMING_OVERLAPPED_BY,
    TIMING_OVERLAPS,
    TIMING_STARTED_BY,
    TIMING_STARTS,
};

/* An interval's open start or end. As a date, it makes no other date count as a timestamp. */
static inline struct datum datum_open_time(bool is_end) {
    return (struct datum){.kind = DATUM_TIME,
                          .is_date = true,
                          .time_ms = is_end ? DURATION_FOREVER_MS : -DURATION_FOREVER_MS};
}

/* An instant is an interval of no length. Among timestamps, a date lasts its whole day. Unknown
 * unless both are times or intervals. */
struct datum timing_test(enum timing timing, const struct datum *a, const struct datum *b);

/* Moves a time by a duration such as P1Y2M3DT4H5M6.7S; `sign` is 1 or -1. False if that is no
 * duration, or the result is out of range. */
bool time_shift(int64_t *time_ms, struct text duration, int sign);
