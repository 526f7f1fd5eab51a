/* Reads records that came with a request. Only code can set it up, and only for a chain. */
#pragma once

#include "formats/read_options.h"
#include "topology/component.h"

struct inline_spout_config {
    const char *name; /* For messages. */
    const char *text;
    struct read_options read;
    bool wants_features; /* As in struct reading. */
};

/* It fails on a record that it cannot read, since the asker sees no log. */
extern const struct component inline_spout;
