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
};

extern const struct component records_bolt;
extern const struct option_spec records_bolt_options[];
