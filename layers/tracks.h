/* The legs of a history's targets as lines. Its snapshot is a history_snapshot. */
#pragma once

#include "layers/kind.h"

extern const struct layer_kind tracks_kind;
