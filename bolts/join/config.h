/* What the bolts `join` and `cross` are set up to do. */
#pragma once

#include "bolts/join/matcher.h"
#include "filter/filter.h"
#include "filter/formula.h"

/* A bit for each side whose records are kept though they match nothing. */
enum join_kind {
    JOIN_INNER,
    JOIN_LEFT,
    JOIN_RIGHT,
    JOIN_FULL,
};

struct join_config {
    struct right_options right;
    struct join_keys keys;
    int predicate, kind;
    double distance_m; /* Negative unless given. */
    int64_t within_ms; /* Likewise. */
    int64_t lateness_ms;
    bool is_left_join, counts_per_right;
    GPtrArray *fields;
    const char *pair_filter_text;
    size_t memory_bytes;
    bool is_only_counted;  /* Only code sets this: nobody reads the pairs' fields. */
    bool is_left_filtered; /* Likewise. See field_excuse(). */

    /* Prepared. */
    struct right_side *right_side; /* For a spatial join with a file. */
    struct formulas *formulas;
    struct filter *right_filter, *pair_filter; /* Or NULL. */
    GStrv right_fields;                        /* NULL for all. */
    GStrv named[MOST_SIDES], named_of_pairs;   /* The fields that the options read. */
    GStrv right_held;         /* The right fields that anything reads, or NULL for all. */
    bool uses_right_geometry; /* It is kept, or a computed field reads it. */
    size_t own_shared_bytes;  /* The name watch's follow them. */
};

/* This also holds before it is prepared. */
static inline bool join_is_by_key_alone(const struct join_config *config) {
    return config->predicate == PREDICATE_NONE && config->keys.lists[SIDE_LEFT];
}

static inline bool join_keeps_unmatched(const struct join_config *config, unsigned side) {
    return config->kind >> side & 1;
}

/* With a file for the right side, all streams lead to the left. */
static inline struct side_inflow join_side_inflow(const struct join_config *config,
                                                  const struct inflow *inflow, unsigned side) {
    if (!config->right.path)
        return inflow->sides[side];
    return side == SIDE_LEFT
               ? (struct side_inflow){1, inflow->parts, inflow->is_endless, inflow->fields}
               : (struct side_inflow){0, read_options_parts(&config->right.read) & PART_REPORT};
}

/* The parts that a side's batches are sure to have. */
static inline unsigned join_side_parts(const struct join_config *config, const struct task *task,
                                       unsigned side) {
    const struct task_facts *facts = task_facts(task);
    return join_side_inflow(config, &facts->inflow, side).parts & facts->input_parts;
}
