#pragma once

#include "topology/component.h"

extern const struct component sort_bolt;
