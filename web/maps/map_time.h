/* The time of a map. Hardly a record has exactly the instant that a client's slider asks for, so an
 * instant stands for a bucket of time, or for a snapshot. */
#pragma once

#include "web/maps/map.h"

#define TIME_CURRENT "current"

/* An instant, a date, START/END or TIME_CURRENT, for all the layers that have times. */
bool map_set_time(struct map *map, const char *text, struct error *error);

/* For an outline with times: START/END/PERIOD of its buckets, and the time that means the same as
 * giving none. The caller frees these. */
char *map_time_extent(const struct map_outline *outline);
char *map_time_default(const struct map_layer *layer, const struct map_outline *outline);
