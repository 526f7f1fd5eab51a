/* The index: finds the blocks that may hold what a filter wants, by their keys. */
#pragma once

#include "filter/filter.h"
#include "store/history.h"

/* A filter's limits: for points, and the wider ones for blocks that have shapes. */
struct search_bounds {
    struct filter_bounds limits, shape_limits;
};

struct search_bounds search_bounds_of(const struct filter *filter);
bool search_bounds_are_open(const struct search_bounds *bounds); /* They hold everything. */

/* A segment_test, with the bounds as its context. */
bool segment_may_match(const void *bounds, const struct segment_facts *facts);

/* What a search has cost. */
struct search_cost {
    uint64_t keys, ranges;
    GString *range_text; /* Gets a line for each of the first ranges, unless it is NULL. */
};

/* Puts the blocks of a segment that may match, in order, in an empty array of uint32_t. */
void find_blocks_by_place(const struct search_bounds *bounds, const struct segment *segment,
                          GArray *blocks, struct search_cost *cost);

struct target_block {
    uint32_t rank, target, block; /* `rank` is the segment's index in the view. */
    int64_t first_ms, last_ms;
};

/* Goes through a view's targets, one id at a time. */
struct id_walk;

/* Through `ids`, which may be in any order and end with NULL; or if there is no such list, through
 * all ids of the segments that pass the test, in the order of their bytes. The view and the list
 * must outlive it. */
struct id_walk *id_walk_new(const struct history_view *view, const char *const *ids,
                            struct segment_test test);
void id_walk_free(struct id_walk *walk); /* NULL is allowed. */

/* Moves on by one id. Unless `blocks` is NULL, that empty array gets those of the id's blocks, from
 * any segment, that may match, in order of their first times. False at the end. */
bool id_walk_next(struct id_walk *walk, const struct search_bounds *bounds, GArray *blocks,
                  struct search_cost *cost);
