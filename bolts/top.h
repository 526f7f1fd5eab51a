#pragma once

#include "topology/component.h"

extern const struct component top_bolt;
