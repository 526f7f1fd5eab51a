#pragma once

#include "filter/selection.h"
#include "topology/component.h"

struct filter_bolt_config {
    struct selection selection; /* With none, it passes everything on. */
    bool trusts_names;          /* Only code sets this, when the input need not show every field. */
    struct filter *filter;      /* Prepared. */
};

extern const struct component filter_bolt;
