#pragma once

#include "topology/component.h"

struct raster_bolt_config {
    const char *path;
};

extern const struct component raster_bolt;
extern const struct option_spec raster_bolt_options[];
