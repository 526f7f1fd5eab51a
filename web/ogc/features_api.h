/* OGC API Features, parts 1 and 3. docs/services.md describes it. */
#pragma once

#include "web/http.h"

#define FEATURES_API_PATH "/ogc"

/* GET at FEATURES_API_PATH and below. */
void features_api_handle(const struct request *request, struct response *response);

/* As response_fail(), with the standard's `code` and `description` beside the `error`. */
void features_api_refuse(const struct request *request, struct response *response, unsigned status,
                         const char *message);
