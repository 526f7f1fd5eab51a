#pragma once

#include "topology/component.h"

extern const struct component union_bolt;
