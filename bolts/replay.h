#pragma once

#include "topology/component.h"

struct replay_bolt_config {
    double speed; /* Zero for about a minute; infinite for no waiting. */
};

extern const struct component replay_bolt;
extern const struct option_spec replay_bolt_options[];
