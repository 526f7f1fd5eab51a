/* GET /api/history/NAME */
#pragma once

#include "web/http.h"

void answers_handle(const struct request *request, struct response *response);
