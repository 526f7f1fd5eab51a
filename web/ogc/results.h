/* Results that a client of WPS wants to fetch later. They are kept in memory for some minutes, and
 * the oldest make way for new ones. Any thread may call these. */
#pragma once

#include "web/ogc/ows.h"

#define RESULTS_OPERATION "GetResult"

enum {
    MOST_RESULT_BYTES = 32 << 20
};

/* The address of a result, which nobody can guess. `url` is a call's. The caller frees it. */
char *results_new_link(const char *url);
/* Keeps a copy under that address. `type` must last for ever. */
void results_keep(const char *link, const char *type, struct text bytes);

bool results_get(struct ows_call *call);
