#pragma once

#include "topology/component.h"

struct nearest_bolt_config {
    struct point to;
    int64_t count;
    double within_m;
    bool ranks_reports;
    GPtrArray *field_names; /* Prepared. */
};

extern const struct component nearest_bolt;
extern const struct option_spec nearest_bolt_options[];
