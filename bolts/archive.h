#pragma once

#include "store/retention.h"
#include "topology/component.h"

struct archive_bolt_config {
    const char *data; /* NULL for the run's own data directory. */
    struct retention retention;
    /* Only commands set these. */
    bool is_import; /* Nobody waits for the first reports, and duplicates count as dropped. */
    bool is_served; /* It stays open after its input has ended, and so tidies at leisure. */
};

extern const struct component archive_bolt;
