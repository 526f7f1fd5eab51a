#pragma once

#include "topology/component.h"

struct proximity_bolt_config {
    double distance_m, margin_m, gap_s, lateness_s, lag_s;
    const char *vertical_field; /* NULL for no vertical limit. */
    double vertical_limit, vertical_margin;
    int64_t expire_ms, max_targets, max_near, max_reports;
    /* Only commands set these. */
    bool counts_drops; /* Nothing else uses the reports. */
    bool is_live;      /* Input that ends need not be in time order. */
    bool is_filtered;  /* Those that were left out may have had the vertical field. */
};

extern const struct component proximity_bolt;
extern const struct option_spec proximity_bolt_options[];
/* For a command that also has fences, and sets the lateness, the expiry and the most targets. The
 * distance stays zero unless it is asked for. */
extern const struct option_spec proximity_option_table[];
