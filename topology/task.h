/* Runs one spout or bolt task. component.h has the calls that its hooks may make. */
#pragma once

#include "topology/transport.h"

/* Returns when the board is stopping, or after posting a failure on the board. */
void task_run(const struct run *run, unsigned task);
