/* What OGC API Features says of itself in JSON Schema and OpenAPI. The caller frees each. */
#pragma once

#include "layers/shelf.h"
#include "web/ogc/features_links.h"

cJSON *features_queryables(const struct request *request, const struct layer *layer,
                           const struct layer_outline *outline);

/* A layer that cannot be read just now is listed without its fields. */
cJSON *features_openapi(const struct request *request);
