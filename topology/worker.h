/* A child of the supervisor: the tasks placed in one process, or the service. */
#pragma once

#include "topology/supervisor.h"

/* Runs what belongs in `run.process` until ordered to stop. Failures are posted on the board. */
void worker_run(struct run run, const struct service *service);
