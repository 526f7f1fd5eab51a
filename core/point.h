/* Positions in whole units of 1e-7 degree, so that cells follow by exact integer arithmetic. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    DEGREE_PLACES = 7,
    DEGREE_E7 = 10000000,
    LON_MAX_E7 = 180 * DEGREE_E7,
    LAT_MAX_E7 = 90 * DEGREE_E7,
};

struct point {
    int32_t lon_e7, lat_e7;
};

/* It lies outside every box. */
#define POINT_NONE ((struct point){INT32_MIN, INT32_MIN})

static inline bool point_is_set(struct point point) {
    return point.lat_e7 != INT32_MIN;
}

static inline bool coordinates_are_valid(int64_t lon_e7, int64_t lat_e7) {
    return lon_e7 >= -LON_MAX_E7 && lon_e7 <= LON_MAX_E7 && lat_e7 >= -LAT_MAX_E7 &&
           lat_e7 <= LAT_MAX_E7;
}
