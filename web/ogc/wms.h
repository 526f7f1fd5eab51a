/* What the files of the Web Map Service share. */
#pragma once

#include "web/ogc/ows.h"

/* As against 1.1.1. */
static inline bool wms_is_1_3(const struct ows_call *call) {
    return call->version->report_style == REPORT_WMS_1_3;
}

extern const char *const wms_map_types[]; /* The default first. They end with NULL. */

bool wms_get_capabilities(struct ows_call *call);
