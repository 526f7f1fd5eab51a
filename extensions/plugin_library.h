/* Loads a plug-in, and checks it against what the topology says of it. */
#pragma once

#include "extensions/declaration.h"
#include "include/updraft_plugin.h"

struct plugin_config {
    struct declaration declaration;
    const char *path;
    bool is_endless;
};

/* NULL on failure. The library stays loaded for the life of the process. */
const struct updraft_plugin *plugin_load(const struct plugin_config *config, bool is_spout,
                                         struct error *error);
