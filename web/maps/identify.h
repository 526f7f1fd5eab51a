/* Tells what is at a pixel of a map. */
#pragma once

#include "web/http.h"
#include "web/maps/finds.h"
#include "web/maps/map.h"

enum {
    IDENTIFY_MOST_FEATURES = 1000
};

struct identify_request {
    int x, y;
    unsigned layers;      /* A bit for each of the map's that is asked. */
    size_t feature_count; /* At most, of each layer. */
    enum find_format format;
};

/* Responds with the features whose marks are there, from the top layer down and the nearest first;
 * or with the heat's cell. It takes over the map, also on failure, which is an ERROR_UNAVAILABLE if
 * too many answers are under way. */
bool identify_start(struct server *server, struct map *map, const struct identify_request *wanted,
                    struct response *response, struct error *error);
