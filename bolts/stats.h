#pragma once

#include "topology/component.h"

struct stats_bolt_config {
    const char *fields; /* Names with commas between, or NULL. */
    bool is_filtered;   /* Only code sets this. See named_values_end(). */
    GStrv names;        /* Once prepared. */
};

extern const struct component stats_bolt;
extern const struct option_spec stats_bolt_options[];
