/* Learns the fields of plain CSV files in advance, so that a misspelt name is refused before
 * anything runs. */
#pragma once

#include "formats/read_options.h"

/* All the ordinary fields that the records of these regular files can have. NULL if that cannot be
 * told, be it for an error, which reading them then meets. */
GStrv header_fields_read(const GPtrArray *paths, const struct read_options *options);
