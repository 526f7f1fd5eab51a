/* The layer `zones`: the features that the fences' zones are made of. */
#pragma once

#include "layers/shelf.h"

void zones_layer_offer(struct shelf *shelf, struct zone_list list);
