/* Runs a join whose right side ends. Left records that come before that end are set aside, so that
 * none is judged against half a right side and neither side ever waits for the other. */
#pragma once

#include "bolts/join/config.h"

/* Only its hooks from open() on are set. Its configuration is a struct join_config. */
extern const struct component gate_method;
