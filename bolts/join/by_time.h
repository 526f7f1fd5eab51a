/* Runs a join whose right side never ends. Each record meets those that the other side holds, and
 * is then held itself until stream time shows that no partner can come. */
#pragma once

#include "bolts/join/config.h"

/* Only its hooks from open() on are set. Its configuration is a struct join_config. */
extern const struct component by_time_method;
