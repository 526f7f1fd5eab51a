/* The layer `targets`: the newest record of each target that the grid's occupancy counts. */
#pragma once

#include "layers/shelf.h"

/* Adds it, if the run has such a grid. */
void targets_layer_offer(struct shelf *shelf);
