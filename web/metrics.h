/* GET /metrics, in Prometheus's text format. */
#pragma once

#include "web/http.h"

void metrics_handle(const struct request *request, struct response *response);
