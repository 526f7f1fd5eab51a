/* Reads the commonest spelling of a geometry several times as fast as cJSON does, with one
 * allocation and no strtod(): its type, then its coordinates in decimals of at most 15 digits. */
#pragma once

#include "core/text.h"

#include <cjson/cJSON.h>

/* The tree that cJSON would give, but only for reading forwards, and to be released with g_free().
 * NULL if the text is anything else, valid or not. */
cJSON *plain_geojson_parse(struct text text);
