/* Flies traffic that counts steps, as fast as its reports can be written. */
#pragma once

#include "sim/traffic.h"

/* Reports are dated from `start_ms`. Shows progress. A stop request is a failure. */
bool steps_fly(struct traffic *traffic, struct outlet *outlet, int64_t steps, int64_t start_ms,
               struct error *error);
