/* A failure in the form that each service's standard gives it. */
#pragma once

#include "web/http.h"

enum report_style {
    REPORT_OWS_1_0,
    REPORT_OWS_1_1,
    REPORT_WPS_1_0,
    REPORT_OWS_2_0,
    REPORT_WMS_1_1,
    REPORT_WMS_1_3,
    REPORT_WCS_1_0,
};

/* Replaces the response. With no `code`, that follows from the error. `locator` may be empty. */
void exception_report(struct response *response, enum report_style style, const char *code,
                      const char *locator, const struct error *error);
