/* Holds records back and returns them in order, spilling to a temporary file, so that memory hardly
 * grows with the input. */
#pragma once

#include "core/batch.h"
#include "core/error.h"
#include "core/pairs.h"

enum sort_order {
    SORT_AS_ADDED,
    SORT_BY_TIME, /* Then by source and position. Needs the track and order parts. */
    SORT_BY_ID,   /* As in rows_id_order(), and then as by time. */
};

struct sort;

struct sort *sort_new(enum sort_order order, unsigned parts);

/* An order of the caller's own. */
struct sort_rule {
    /* Negative if the first row comes first. */
    int (*compare)(void *context, const struct batch *a, size_t a_row, const struct batch *b,
                   size_t b_row);
    /* Puts pairs, whose values are all the batch's rows, in that order. Ties stay as they are. */
    void (*rank)(void *context, const struct batch *batch, struct pair *ranks);
    void *context;
};

/* Rows that tie come as they were added. It takes about `budget_bytes` of memory. */
struct sort *sort_new_by(struct sort_rule rule, unsigned parts, size_t budget_bytes);
void sort_free(struct sort *sort); /* NULL is allowed. */

bool sort_add(struct sort *sort, const struct batch *batch, struct error *error);

/* Optional, after the last sort_add() and until it says `is_ready`: a bounded piece of the work of
 * merging runs into fewer. Without it, input of many times the budget takes more memory. */
bool sort_get_ready(struct sort *sort, bool *is_ready, struct error *error);

/* After the last sort_add(): the next batch, valid until the next call, or NULL at the end. */
bool sort_next(struct sort *sort, const struct batch **batch, struct error *error);
