/* Finds the right features that go with a left geometry. One thread at a time. */
#pragma once

#include "bolts/join/matches.h"
#include "bolts/join/right_side.h"

enum predicate {
    PREDICATE_INTERSECTS,
    PREDICATE_WITHIN,
    PREDICATE_CONTAINS,
    PREDICATE_TOUCHES,
    PREDICATE_CROSSES,
    PREDICATE_OVERLAPS,
    PREDICATE_WITHIN_DISTANCE,
    PREDICATE_NEAREST,
    PREDICATE_NONE, /* For a join by key alone, which has no matcher. */
};

static inline bool predicate_measures(int predicate) {
    return predicate == PREDICATE_WITHIN_DISTANCE || predicate == PREDICATE_NEAREST;
}

struct match_rule {
    int predicate;
    double distance_m; /* The most, for a predicate that measures. */
    bool keeps_unmatched;
    bool wants_distances; /* Otherwise those of the matches mean nothing. */
};

struct matcher;

/* The right side must outlive it. */
struct matcher *matcher_new(const struct right_side *right, struct match_rule rule);
void matcher_free(struct matcher *matcher);

/* From now on a row only matches features with its key, as right_side_find_keys() gives it. */
void matcher_set_keys(struct matcher *matcher, const uint32_t *row_keys);

/* Both append each row's matches in the order of the features. */

/* Does a bounded piece of the rows from `first` up to `end`, and none once there are BATCH_ROWS
 * matches. Returns the next row. */
size_t matcher_match_points(struct matcher *matcher, const struct point *points, size_t first,
                            size_t end, struct matches *matches);
/* For a shape as mender_mend() leaves it. If GEOS fails on it even so, this appends nothing and
 * gives an ERROR_INPUT. */
bool matcher_match_shape(struct matcher *matcher, const struct shape *shape, size_t row,
                         struct matches *matches, struct error *error);
