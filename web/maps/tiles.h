/* GET /tiles/LAYER/Z/X/Y.png */
#pragma once

#include "web/http.h"

void tiles_handle(const struct request *request, struct response *response);
