/* Lengths of stream time in options. */
#pragma once

#include "core/time.h"

/* Option parsers, into an int64_t of milliseconds: seconds, or a number and a unit such as 10m. The
 * second also takes zero. */
bool span_parse(const char *text, void *span_ms, struct error *error);
bool span_or_zero_parse(const char *text, void *span_ms, struct error *error);
