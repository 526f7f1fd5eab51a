/* Turns SIGINT and SIGTERM into a request to stop, which the simulator answers between reports. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A further signal, over a second after the first, ends the process even if its output is stuck. */
void stop_catch_signals(void);
bool stop_is_requested(void);

/* Sleeps for up to `timeout_ms`, or for ever if that is negative. It wakes when a stop is
 * requested, or when `descriptor`, unless it is negative, can be read. */
void stop_wait(int descriptor, int64_t timeout_ms);
