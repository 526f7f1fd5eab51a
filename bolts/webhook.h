#pragma once

#include "topology/component.h"

extern const struct component webhook_bolt;
