/* Turns a condition on one number or time into the ranges of integers that meet it. The ranges are
 * found by trying the condition on either side of its literals, so the two cannot disagree. */
#pragma once

#include "filter/scope.h"

struct range {
    int64_t first, last;
};

/* In order, and apart. */
struct ranges {
    size_t count;
    const struct range *items;
};

/* What the integers stand for: milliseconds, or decimals with so many places. */
struct axis {
    bool is_time;
    int places;
    struct range whole;
};

/* Whether a condition on one property only compares it with literals that have a place on such an
 * axis. */
bool ranges_can_express(const struct node *node, bool is_time);

/* Where such a condition has the `wanted` truth. The ranges are the pool's. */
struct ranges ranges_of(const struct node *node, bool wanted, struct axis axis, struct scope *scope,
                        struct pool *pool);

/* The only range that could hold `value`, or else the first after it; or else the last. There must
 * be one. */
static inline const struct range *ranges_find(struct ranges ranges, int64_t value) {
    const struct range *found = ranges.items;
    for (size_t count = ranges.count; count > 1; count -= count / 2)
        found += (found[count / 2 - 1].last < value) * (count / 2);
    return found;
}

static inline bool range_holds(struct range range, int64_t value) {
    return (uint64_t)value - (uint64_t)range.first <= (uint64_t)range.last - (uint64_t)range.first;
}

static inline bool ranges_hold(struct ranges ranges, int64_t value) {
    return ranges.count > 0 && range_holds(*ranges_find(ranges, value), value);
}
