/* The time by which windows close and joins let records go. */
#pragma once

#include "topology/component.h"

/* Stream time, held back to the clock of any input that is behind, so that a feed with a delay is
 * not late throughout. An input lets go once it has been silent for three times the lateness. */
int64_t closing_time_ms(const struct task *task, int64_t stream_ms, int64_t lateness_ms);
