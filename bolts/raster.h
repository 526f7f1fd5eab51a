#pragma once

#include "topology/component.h"

struct raster_bolt_config {
    const char *path;
    GString *buffer; /* If code sets this, it gets the output, and the path is only a name. */
};

extern const struct component raster_bolt;
extern const struct option_spec raster_bolt_options[];
