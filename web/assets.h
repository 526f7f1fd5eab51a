/* The dashboard's files, built into the binary. */
#pragma once

#include "web/http.h"

bool asset_exists(const char *path);
void asset_handle(const struct request *request, struct response *response);
