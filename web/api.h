/* Which handler serves which path. */
#pragma once

#include "web/http.h"

/* NULL if there is nothing there. If nothing there takes the method, it gives any route, and lists
 * the methods that would do in `others`. */
const struct route *api_route(const char *path, enum method method, GString *others);
