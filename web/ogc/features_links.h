/* The links of OGC API Features, and the names that its documents share. */
#pragma once

#include "formats/document.h"
#include "web/http.h"

#define JSON_TYPE "application/json"
#define GEOJSON_TYPE "application/geo+json"
#define SCHEMA_TYPE "application/schema+json"
#define OPENAPI_TYPE "application/vnd.oai.openapi+json;version=3.0"
#define CRS84_URI "http://www.opengis.net/def/crs/OGC/1.3/CRS84"

/* As request_link(), of a path below the landing page's. */
GString *features_url(const struct request *request, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Adds a link to an array. It takes over the URL, and drops the "?" or "&" that ends it. */
void features_add_link(cJSON *links, const char *relation, const char *type, const char *title,
                       GString *url);
