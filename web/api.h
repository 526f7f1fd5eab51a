/* Which handler serves which path. */
#pragma once

#include "web/http.h"

const struct route *api_route(const char *path); /* Or NULL. */
