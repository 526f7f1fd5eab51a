/* The layers that a topology's `layer` bolts publish. */
#pragma once

#include "layers/shelf.h"

void published_layers_offer(struct shelf *shelf);
