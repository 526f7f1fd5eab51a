/* A page of features as GeoJSON or CSV, in longitude and latitude. Every feature has every
 * property, in the type that the layer declares, so that clients guess the schema rightly. */
#pragma once

#include "web/page_stream.h"

enum feature_format {
    FEATURES_GEOJSON,       /* A collection, with numberReturned and, if wanted, numberMatched. */
    FEATURES_CSV,           /* With a column geom of WKT, unless lon and lat say it all. */
    FEATURES_GEOJSON_FOUND, /* The same, but one feature comes by itself, and none is a 404. */
};

struct feature_output {
    enum feature_format format;
    /* NULL for all; else fields, and "geom", ending with NULL. An unknown one is an ERROR_CONFIG.
     */
    const char *const *properties;
    /* NULL, or what gives GeoJSON's `links` as an array, once the features are written. */
    struct cJSON *(*make_links)(const struct request *request, const struct page_request *wanted,
                                const struct page_progress *progress);
};

/* As page_stream_start(). It sets the content type, and the query's parts and wish for ids, and
 * copies what it needs. Of `wanted`, make_links() gets only the layer, the start and the count. */
bool feature_output_start(const struct request *request, struct response *response,
                          const struct page_request *wanted, const struct feature_output *output,
                          struct error *error);
