/* POST /api/reports */
#pragma once

#include "web/http.h"

void reports_handle(const struct request *request, struct response *response);
