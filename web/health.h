/* What is wrong with the run just now. */
#pragma once

#include "topology/run.h"

/* Short sentences that hold no names or data, since anyone may ask; none if all is well. The array
 * ends with NULL. */
GPtrArray *health_problems(const struct run *run);
