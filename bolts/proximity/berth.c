#include "bolts/proximity/berth.h"

#include <glib.h>

enum {
    MOST_STRIDES = 32,
    PAUSE_STRIDES = 16,
};

/* It allows for a turn or a change of speed, and for the jitter of one that stands still. */
static struct swept_box box_ahead(struct stride stride, const struct swept_box *box,
                                  int32_t strides, int64_t most_ms) {
    struct vector step = vector_subtract(stride.to->place, stride.from->place);
    const double steps[] = {step.x, step.y, step.z};
    double leeway = strides * vector_length(step) * SWEPT_RADIUS / 4;
    int64_t step_ms = stride.to->time_ms - stride.from->time_ms;
    struct swept_box ahead = {box->first_ms,
                              box->last_ms + MIN(strides * step_ms + step_ms / 2, most_ms)};
    for (int axis = 0; axis < 3; axis++) {
        double way = strides * steps[axis] * SWEPT_RADIUS,
               margin = leeway + ((double)box->high[axis] - box->low[axis]) / 4;
        ahead.low[axis] = (int32_t)fmax(box->low[axis] + fmin(way, 0) - margin, -INT32_MAX);
        ahead.high[axis] = (int32_t)fmin(box->high[axis] + fmax(way, 0) + margin, INT32_MAX);
    }
    return ahead;
}

struct survey {
    void *owner;
    bool is_clear;
};

static bool note_owner(void *context, void *owner) {
    struct survey *survey = context;
    return survey->is_clear = owner == survey->owner;
}

bool berth_book(struct berth *berth, struct stride_index *index, void *owner, struct stride stride,
                const struct swept_box *box, int64_t most_ms) {
    if (berth->strides < BERTH_FEWEST_STRIDES) {
        berth->strides++;
        return false;
    }
    struct swept_box ahead = box_ahead(stride, box, berth->strides, most_ms);
    struct survey survey = {owner, true};
    stride_index_search(index, &ahead, note_owner, &survey);
    if (!survey.is_clear) {
        berth->strides = berth->strides > BERTH_FEWEST_STRIDES
                             ? BERTH_FEWEST_STRIDES
                             : BERTH_FEWEST_STRIDES - PAUSE_STRIDES;
        return false;
    }
    stride_index_add(index, &ahead, owner);
    *berth = (struct berth){ahead, MAX(berth->booked_until_ms, ahead.last_ms),
                            MIN(2 * berth->strides, MOST_STRIDES)};
    return true;
}
