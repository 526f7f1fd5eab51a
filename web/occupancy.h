/* GET /api/density: every grid task scans its targets, and the answers are summed. */
#pragma once

#include "web/http.h"

void occupancy_handle(const struct request *request, struct response *response);
