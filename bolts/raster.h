#pragma once

#include "topology/component.h"

struct raster_bolt_config {
    const char *path;
    GString *buffer; /* If code sets this, it gets the output, and the path is only a name. */
    GArray *cells;   /* If code sets this, it gets the cells, and nothing is written. */
};

extern const struct component raster_bolt;
extern const struct option_spec raster_bolt_options[];
