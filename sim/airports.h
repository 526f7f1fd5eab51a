/* The world's large airports. */
#pragma once

#include <stddef.h>

struct airport {
    char code[4]; /* IATA's. */
    int size;     /* Relative traffic, from 1 up to 10 for a hub. */
    double lon, lat;
};

extern const struct airport airports[];
extern const size_t airport_count;
