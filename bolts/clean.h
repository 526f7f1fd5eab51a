#pragma once

#include "topology/component.h"

struct clean_bolt_config {
    double max_speed_m_s;
};

extern const struct component clean_bolt;

/* An option parser: a speed with or without a unit, into a double of metres a second. */
bool speed_parse(const char *text, void *speed_m_s, struct error *error);

#define MAX_SPEED_OPTION(offset, is_required)                                                      \
    {                                                                                              \
        "max_speed", OPTION_CUSTOM, offset,                                                        \
            .parse = speed_parse, .placeholder = "SPEED", .required = (is_required),               \
            .help = "Drop reports that a target could reach only faster than this: in metres a "   \
                    "second, or ending in kn or km/h."                                             \
    }
