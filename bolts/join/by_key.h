/* The hash join, which spills by partition. With no keys, it gives every pair. */
#pragma once

#include "bolts/join/joiner.h"

extern const struct joiner by_key_joiner;
