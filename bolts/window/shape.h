/* Where windows lie in time. Each includes its start and not its end. */
#pragma once

#include "core/arithmetic.h"
#include "core/time.h"

/* Beyond every window. */
#define LONG_AGO_MS (TIME_MIN_MS - DURATION_FOREVER_MS)
#define FAR_AHEAD_MS (TIME_MAX_MS + DURATION_FOREVER_MS)

struct window_shape {
    int64_t size_ms, slide_ms; /* Windows start at the multiples of the slide. */
    int64_t gap_ms;            /* Or they are sessions, which end after so long a pause. */
    /* Time is cut into panes, such that a key's records in one pane are in the same windows. */
    int64_t pane_ms;
};

/* Not for sessions: the end of the first window that ends after this time. */
static inline int64_t window_end_after_ms(const struct window_shape *shape, int64_t time_ms) {
    return floor_to_multiple(time_ms - shape->size_ms, shape->slide_ms) + shape->slide_ms +
           shape->size_ms;
}

/* Once all windows that end by `closed_ms` have closed, a record before this time has missed one.
 */
static inline int64_t window_first_whole_ms(const struct window_shape *shape, int64_t closed_ms) {
    return shape->gap_ms ? closed_ms : window_end_after_ms(shape, closed_ms) - shape->slide_ms;
}

/* And one before this has missed them all, so it is late. Those between are stragglers, which only
 * sliding windows have. */
static inline int64_t window_first_open_ms(const struct window_shape *shape, int64_t closed_ms) {
    return shape->gap_ms ? closed_ms : window_end_after_ms(shape, closed_ms) - shape->size_ms;
}
