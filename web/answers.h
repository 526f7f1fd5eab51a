/* GET /api/history/NAME */
#pragma once

#include "web/http.h"

#define ANSWERS_PATH "/api/history/"

void answers_handle(const struct request *request, struct response *response);
