/* Flies traffic by the wall clock, and takes requests for more. */
#pragma once

#include "sim/traffic.h"

struct live_options {
    const struct redis_address *queue; /* On whose channel requests come, or NULL. */
    bool outlasts_flights;             /* An empty sky waits for requests instead of ending. */
};

/* Returns once the sky is empty, or after a stop request has ended the flights in it. */
bool live_fly(struct traffic *traffic, struct outlet *outlet, struct live_options options,
              struct error *error);
