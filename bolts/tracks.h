#pragma once

#include "topology/component.h"

struct tracks_bolt_config {
    int64_t gap_ms;
};

extern const struct component tracks_bolt;
extern const struct option_spec tracks_bolt_options[];
