/* A lone target books the space and time that it is heading for, as one box in the index. Its next
 * strides then need no search and no box, until one leaves that berth or another target finds it.
 * Berths change no event, so they are not saved. */
#pragma once

#include "geo/stride_index.h"

enum {
    BERTH_FEWEST_STRIDES = 4
};

struct berth {
    struct swept_box box;
    int64_t booked_until_ms; /* The end of this one and of all earlier ones. */
    int32_t strides;         /* To book next. After a failure, it counts up to the fewest. */
};

#define BERTH_NONE ((struct berth){{.last_ms = INT64_MIN}, INT64_MIN, BERTH_FEWEST_STRIDES})

static inline bool berth_holds(const struct berth *berth, const struct swept_box *box) {
    bool holds = (box->first_ms >= berth->box.first_ms) & (box->last_ms <= berth->box.last_ms);
    for (int axis = 0; axis < 3; axis++)
        holds &=
            (box->low[axis] >= berth->box.low[axis]) & (box->high[axis] <= berth->box.high[axis]);
    return holds;
}

/* Its box stays in the index. */
static inline void berth_give_up(struct berth *berth) {
    berth->box.last_ms = INT64_MIN;
}

/* Books a berth that holds a stride's box and ends at most `most_ms` after it. False if it is too
 * soon after a failure, or if another owner's box is in the way. */
bool berth_book(struct berth *berth, struct stride_index *index, void *owner, struct stride stride,
                const struct swept_box *box, int64_t most_ms);
