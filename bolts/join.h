#pragma once

#include "bolts/join/matcher.h"
#include "filter/formula.h"
#include "topology/component.h"

struct join_bolt_config {
    struct right_options right;
    int predicate;
    double distance_m; /* Negative unless given. */
    bool keeps_unmatched, counts_per_right;
    GPtrArray *fields;
    bool is_only_counted; /* Only code sets this: nobody reads the pairs' fields. */

    /* Prepared. */
    struct right_side *right_side;
    struct formulas *formulas;
};

extern const struct component join_bolt;
/* All but the right side's path. */
extern const struct option_spec join_bolt_options[];
