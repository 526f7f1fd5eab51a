#pragma once

#include "formats/read_options.h"
#include "topology/component.h"

struct post_spout_config {
    int64_t expire_ms;
    struct read_options read;
};

extern const struct component post_spout;

/* In the data folder: the journal in which the server puts what is posted. */
#define POSTED_FOLDER "posted"
