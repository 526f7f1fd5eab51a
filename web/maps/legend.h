/* A picture of what a layer's colours mean. */
#pragma once

#include "web/http.h"
#include "web/maps/map.h"

struct grid_size legend_size(const struct map_layer *layer);

/* Responds with a PNG for the map's one layer, and takes over the map. The heat's ramp has numbers
 * only if the scale is known, and zero stands for none. */
bool legend_start(struct server *server, struct map *map, double pixels_per_degree,
                  struct response *response, struct error *error);
