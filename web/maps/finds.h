/* Copies of the features that were found at a place on a map, and the forms they are sent in. */
#pragma once

#include "core/value.h"

enum find_format {
    FINDS_TEXT,
    FINDS_HTML,
    FINDS_GEOJSON,
};

extern const char *const find_media_types[]; /* Ends with NULL. */

/* A feature, written in one format. Its values are added to it one by one. */
struct find {
    enum find_format format;
    GString *text;
    size_t value_count;
};

/* `geometry` is GeoJSON. */
struct find find_start(enum find_format format, struct text id, struct text geometry);
void find_add(struct find *find, const char *name, struct value value);
/* The caller frees it. */
char *find_finish(struct find *find);

/* The whole answer, from an array of such texts. */
void finds_write(enum find_format format, const GPtrArray *finds, GString *out);
