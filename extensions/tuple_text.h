/* Values as JSON, for programs and dead letters. */
#pragma once

#include "core/value.h"

/* A time becomes ISO 8601, and an absent value null. */
void value_append(GString *out, const struct value *value);
/* An array of them. */
void tuple_append(GString *out, const struct value *values, size_t count);
