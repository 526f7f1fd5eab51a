#pragma once

#include "topology/component.h"

extern const struct component window_bolt;
