#include "sim/flight.h"

#include "core/time.h"
#include "sim/area.h"

/* Metres of height per metre flown: about 14 and 12 m/s at an airliner's speed. */
#define CLIMB_GRADIENT 0.06
#define DESCENT_GRADIENT 0.05
/* Only a spline that grazes the centre of the globe is faster. Reports need a bound. */
#define SPEED_MAX_MPS 1e15

enum {
    TRACK_ALTITUDE_M = 10000
};

struct flight flight_from_track(const struct flight_request *track) {
    struct spline spline = spline_great_circle(track->start.point, track->end.point);
    double radii_per_mps = (double)track->duration_ms / SECOND_MS / EARTH_RADIUS_M;
    if (track->start.has_velocity)
        spline.start_tangent = vector_scale(
            vector_from_ground(spline.start, track->start.velocity_mps), radii_per_mps);
    if (track->end.has_velocity)
        spline.end_tangent =
            vector_scale(vector_from_ground(spline.end, track->end.velocity_mps), radii_per_mps);
    return (struct flight){.spline = spline,
                           .area = BOX_WORLD,
                           .duration_ms = track->duration_ms,
                           .length_m = (float)spline_length_m(&spline),
                           .cruise_altitude_m = TRACK_ALTITUDE_M};
}

struct flight_state flight_at(const struct flight *flight, int64_t elapsed_ms) {
    double progress = (double)elapsed_ms / (double)flight->duration_ms;
    struct spline_state state = spline_at(&flight->spline, progress);
    double slope_m =
        flight->length_m * MIN(progress * CLIMB_GRADIENT, (1 - progress) * DESCENT_GRADIENT);
    double speed_mps =
        vector_length(state.velocity) * (EARTH_RADIUS_M * SECOND_MS / (double)flight->duration_ms);
    return (struct flight_state){
        .point = area_clamp(flight->area, vector_to_point(state.place)),
        .altitude_m = MIN(slope_m, flight->cruise_altitude_m),
        .speed_mps = MIN(speed_mps, SPEED_MAX_MPS),
        .heading_degrees = ground_heading_degrees(vector_to_ground(state.place, state.velocity)),
    };
}
