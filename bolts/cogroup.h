#pragma once

#include "topology/component.h"

extern const struct component cogroup_bolt;
