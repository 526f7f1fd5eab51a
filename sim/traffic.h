/* Decides which flights take off, and when: the scene's, the user's tracks and those requested. */
#pragma once

#include "sim/sky.h"

enum {
    TRAFFIC_TARGETS_MAX = 10000000,
    TRAFFIC_STEPS_MAX = 100000000,
};
#define TRAFFIC_SPEED_MIN 0.01
#define TRAFFIC_SPEED_MAX 10000.0

struct traffic_options {
    int64_t targets;
    int64_t steps; /* Zero for real time, in which a target that lands is replaced. */
    int64_t seed;
    struct box area;
    const char *tracks_path; /* Or NULL. */
    int64_t interval_ms;     /* For real time. */
    double speed;
};

struct traffic;

/* Fills the sky as of time 0. Fails only if the tracks cannot be read. */
struct traffic *traffic_new(const struct traffic_options *options, struct error *error);
void traffic_free(struct traffic *traffic); /* NULL is allowed. */

struct sky *traffic_sky(const struct traffic *traffic);

/* As sky_next_report(), and keeps up the number of targets. */
bool traffic_next_report(struct traffic *traffic, int64_t now_ms, struct report *report);

/* Launches all the flights of a request, or none if it is faulty or the sky is too full. */
bool traffic_request(struct traffic *traffic, struct text json, int64_t now_ms,
                     struct error *error);
