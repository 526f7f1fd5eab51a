#pragma once

#include "topology/component.h"

extern const struct component reduce_bolt;
