/* Joins the boards of several hosts. The first host's orders go to the others, and their reports
 * and task statuses come to it. Every message holds the whole state, so a lost one does no harm. */
#pragma once

#include "topology/run.h"

/* Returns when the board is stopping. */
bool link_run(const struct run *run, struct error *error);
