/* A file of flights drawn by the user: JSON lines, each a track as in a flight request. */
#pragma once

#include "sim/flight.h"

struct track {
    struct flight flight;
    const char *id; /* Or NULL. It lives for ever. */
};

/* An array of at least one struct track, no two with the same id. "-" is standard input. Returns
 * NULL at the first fault, which the error places by file and line. */
GArray *tracks_read(const char *path, struct error *error);
