#pragma once

#include "topology/component.h"

struct state_bolt_config {
    int64_t at_ms;
    int64_t expire_ms; /* Zero to go by the format. */
};

extern const struct component state_bolt;
extern const struct option_spec state_bolt_options[];
