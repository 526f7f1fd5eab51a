#pragma once

#include "formats/read_options.h"
#include "topology/component.h"

struct file_spout_config {
    GPtrArray *paths;
    bool is_live;
    int64_t expire_ms;
    struct read_options read;
    GStrv fields; /* Prepared; NULL if they are not known. */
};

extern const struct component file_spout;
