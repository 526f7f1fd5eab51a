/* The layer `events`: the event log, oldest first. */
#pragma once

#include "layers/shelf.h"

/* The node is the bolt that writes the log. */
void events_layer_offer(struct shelf *shelf, const struct node *node);
