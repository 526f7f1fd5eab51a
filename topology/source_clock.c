#include "topology/source_clock.h"

#include "core/time.h"

enum {
    LEAP_MS = DAY_MS
};

WIDE_LOOP static int64_t newest_time(const int64_t *times_ms, const uint8_t *flags, size_t count,
                                     uint8_t ignored_flags) {
    int64_t newest_ms = TIME_NONE;
    for (size_t row = 0; row < count; row++) {
        int64_t time_ms = times_ms[row];
        time_ms = flags[row] & ignored_flags ? TIME_NONE : time_ms;
        newest_ms = MAX(newest_ms, time_ms);
    }
    return newest_ms;
}

static int64_t follow_leaps(struct source_clock *clock, const struct batch *batch, int64_t now_ms,
                            uint8_t ignored_flags) {
    int64_t newest_ms = TIME_NONE;
    for (size_t row = 0; row < batch->count; row++) {
        if (batch->flags[row] & ignored_flags)
            continue;
        int64_t time_ms = batch->times_ms[row], from_ms = MAX(now_ms, newest_ms);
        bool leaps = from_ms != TIME_NONE && time_ms > from_ms + LEAP_MS;
        clock->saw_leap = leaps && !clock->saw_leap;
        if (!clock->saw_leap)
            newest_ms = MAX(newest_ms, time_ms);
    }
    return newest_ms;
}

int64_t source_clock_read(struct source_clock *clock, const struct batch *batch,
                          struct stream_time time, bool is_live) {
    /* A feed may run well behind the clock, so arrival times count only where there are no others.
     */
    uint8_t ignored = REPORT_MISDATED | REPORT_UNTIMED;
    int64_t newest_ms = newest_time(batch->times_ms, batch->flags, batch->count, ignored);
    clock->has_timed_reports |= newest_ms != TIME_NONE;
    if (!clock->has_timed_reports)
        newest_ms =
            newest_time(batch->times_ms, batch->flags, batch->count, ignored = REPORT_MISDATED);
    if (!is_live)
        return newest_ms;
    /* With only misdated reports, time starts from zero, so that silence still expires them. */
    if (newest_ms == TIME_NONE)
        return time.now_ms == TIME_NONE ? 0 : TIME_NONE;
    if (time.now_ms == TIME_NONE || newest_ms > time.now_ms + LEAP_MS)
        newest_ms =
            follow_leaps(clock, batch, time.reported_ms == 0 ? TIME_NONE : time.now_ms, ignored);
    else
        clock->saw_leap = false;
    /* One device whose clock is fast must not expire all the others. */
    int64_t wall_ms = clock_wall_ms();
    return MIN(newest_ms, wall_ms);
}
