/* Files of features that are served as layers. */
#pragma once

#include "layers/shelf.h"

/* Reads each NAME=FILE. Returns an array of struct layer, or NULL. It fails too if two layers of
 * the run would have one name. */
GPtrArray *file_layers_load(const GPtrArray *arguments, const struct topology *topology,
                            struct error *error);
