/* What the files of WPS 1.0 share. */
#pragma once

#include "web/ogc/ows.h"
#include "web/ogc/process.h"

#define WPS_OUTPUT "result"

/* The start of a document's root element. */
#define WPS_ROOT(name)                                                                             \
    name, "xmlns:wps", "http://www.opengis.net/wps/1.0.0", "xmlns:ows",                            \
        "http://www.opengis.net/ows/1.1", "xmlns:xlink", "http://www.w3.org/1999/xlink",           \
        "service", "WPS", "version", "1.0.0", "xml:lang", "en"

/* Identifier, Title and, unless it is NULL, Abstract. */
void wps_write_names(struct xml *xml, const char *name, const char *summary);

bool wps_find_process(struct ows_call *call, const char *name, const struct question **process);

/* An Execute request, from either of its forms. */
struct execute_request {
    const struct question *process;
    GPtrArray *inputs; /* Each "name=value". The caller frees it, also on failure. */
    int type;          /* An index into process_types(). */
    bool is_raw, is_stored, wants_lineage, wants_reference;
};

bool execute_request_read(struct ows_call *call, struct execute_request *wanted);

bool wps_execute(struct ows_call *call);
