/* Draws a map as a PNG or JPEG, a slice at a time, so that it stops when the client goes. */
#pragma once

#include "web/http.h"
#include "web/maps/map.h"

/* Makes it the response's stream. It takes over the map, also on failure, which is an
 * ERROR_UNAVAILABLE if too much is being drawn already. */
bool drawing_start(struct map *map, struct response *response, struct error *error);
