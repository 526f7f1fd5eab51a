/* One flight: a spline, the time it takes and how high it goes. */
#pragma once

#include "sim/request.h"
#include "sim/spline.h"

struct flight {
    struct spline spline;
    struct box area; /* No position lies outside it. */
    int64_t duration_ms;
    float length_m, cruise_altitude_m;
};

struct flight_state {
    struct point point;
    double altitude_m;
    double speed_mps, heading_degrees; /* Over the ground. */
};

/* The flight of a request that is a track. */
struct flight flight_from_track(const struct flight_request *track);

/* `elapsed_ms` is from 0 to the duration. Changing the duration changes only the speed. */
struct flight_state flight_at(const struct flight *flight, int64_t elapsed_ms);
