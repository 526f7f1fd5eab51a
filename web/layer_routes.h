/* GET /api/layers and /api/layers/NAME. */
#pragma once

#include "web/http.h"

void layers_list(const struct request *request, struct response *response);
void layers_get(const struct request *request, struct response *response);
