/* The boxes and times of requests, as what a layer's query takes. Failures are ERROR_CONFIG. */
#pragma once

#include "layers/layer.h"

/* Adds to `*filter`, which may be NULL, that the geometry meets a box of west, south, east and
 * north in degrees. What lies beyond 180 or 90 is cut off, and if that is all, nothing matches. A
 * west greater than the east crosses 180. On failure the filter stays the caller's. */
bool filter_add_box(struct filter **filter, const double degrees[4], struct error *error);

/* Reads up to `room` finite numbers with commas between them, and returns how many. `*rest` is
 * what follows them and their comma, such as the name of a coordinate system; or it is empty. */
size_t numbers_parse(const char *text, double *numbers, size_t room, const char **rest);

/* An ISO 8601 time, or START/END, where either may be a duration, or open as ".." or nothing. A
 * date lasts its whole day. For a lone time, the span's ends are equal. */
bool time_span_parse(const char *text, struct time_span *span, struct error *error);
