#pragma once

#include "topology/component.h"

enum record_format {
    RECORDS_AUTO,
    RECORDS_CSV,
    RECORDS_JSONL,
    RECORDS_GEOJSON,
    RECORDS_PACKED,
};

struct records_bolt_config {
    const char *path;
    int format;
    bool counts;
    GString *buffer; /* If code sets this, it gets the output, and the path is only a name. */
};

extern const struct component records_bolt;
extern const struct option_spec records_bolt_options[];
extern const char *const record_format_names[];
