#pragma once

#include "topology/component.h"

struct histogram_bolt_config {
    int64_t step_ms;
};

extern const struct component histogram_bolt;
extern const struct option_spec histogram_bolt_options[];
