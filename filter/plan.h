/* A condition as steps, each of which narrows a list of rows. NOT is pushed down to the leaves,
 * which then want their node to be false: so a row whose truth is unknown passes neither way. */
#pragma once

#include "filter/area.h"
#include "filter/ranges.h"
#include "filter/text_set.h"

enum step_kind {
    STEP_ALL,    /* Of its children; with none, every row passes. */
    STEP_ANY,    /* With no children, no row passes. */
    STEP_RANGES, /* On t, lon or lat. */
    STEP_COLUMN, /* On id, or on one field. */
    STEP_AREA,
    STEP_ROW, /* Anything else. */
};

struct step {
    enum step_kind kind;
    size_t child_count;
    struct step *children; /* The cheapest first. */

    const struct node *node;
    bool wanted;
    const struct node *property; /* The only one that ranges or a column look at. */
    struct ranges ranges;
    bool passes_null; /* For ranges. */
    const struct area *area;

    size_t column_index;     /* Counts a plan's columns. */
    bool has_decimal_ranges; /* Whether ranges_of() serves for the column's decimals. */
    struct text_set texts;   /* If it has slots, text passes if it is among them... */
    bool wants_member;       /* ...or else if it is not. */
};

struct plan {
    struct step root;
    size_t column_count;
};

/* Of a resolved condition. Its parts are the pool's. */
struct plan plan_make(const struct node *condition, struct pool *pool);

/* The ids are the pool's. */
struct filter_bounds plan_bounds(const struct plan *plan, bool ignores_place, struct pool *pool);
