/* Runs a user's shared library, built against include/updraft_plugin.h, as a spout or a bolt. */
#pragma once

#include "topology/topology.h"

extern const struct component plugin_spout, plugin_bolt;

/* If the node is a plug-in: loads it into this process, and fails unless it suits the node.
 * Planning never does that. A library that is not there only gets a note, as it may be another
 * host's. */
bool plugin_check(const struct node *node, struct error *error);
