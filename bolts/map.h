#pragma once

#include "topology/component.h"

extern const struct component map_bolt;
