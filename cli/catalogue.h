/* The built-in spouts and bolts. */
#pragma once

#include "topology/component.h"

extern const struct component *const catalogue[]; /* Ends with NULL. */
