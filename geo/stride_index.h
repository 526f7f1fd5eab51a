/* Finds the strides that may come near one another, in space and time. It has no cell size, so
 * walkers and aircraft can share it. It is fastest if strides come in about time order. */
#pragma once

#include "geo/approach.h"

enum {
    SWEPT_RADIUS_BITS = 29, /* A box may reach three radii from the centre. */
    SWEPT_RADIUS = 1 << SWEPT_RADIUS_BITS,
};

/* A box round a stride and half of a distance more: two within that distance overlap. */
struct swept_box {
    int64_t first_ms, last_ms;
    int32_t low[3], high[3];
};

struct swept_box swept_box_of(struct stride stride, struct separation separation);

bool swept_boxes_overlap(const struct swept_box *a, const struct swept_box *b);

struct stride_index;

struct stride_index *stride_index_new(void);
void stride_index_free(struct stride_index *index);

void stride_index_add(struct stride_index *index, const struct swept_box *box, void *owner);

/* Frees most of the boxes that end before this time, and no others. */
void stride_index_drop(struct stride_index *index, int64_t time_ms);

/* Returns false to end the search. It must not change the index. */
typedef bool owner_visitor(void *context, void *owner);

/* Visits the owner of each box that overlaps this one, roughly the newest first. */
void stride_index_search(struct stride_index *index, const struct swept_box *box,
                         owner_visitor *visit, void *context);
