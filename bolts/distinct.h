#pragma once

#include "topology/component.h"

struct distinct_bolt_config {
    const char *field;
    int64_t top;          /* Zero for all. */
    bool is_filtered;     /* Only code sets this. See named_values_end(). */
    const char *names[2]; /* The field and NULL, once prepared. */
};

extern const struct component distinct_bolt;
extern const struct option_spec distinct_bolt_options[];
