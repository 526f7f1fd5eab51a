/* The parameters of an address or of a posted form. */
#pragma once

#include "core/error.h"
#include "core/text.h"

/* Adds each, decoded, as "name=value". The token goes to `*token` instead, whose old value it
 * frees. Fails, with an ERROR_CONFIG, on a broken escape or a NUL. */
bool query_string_parse(struct text text, GPtrArray *query, char **token, struct error *error);

/* Appends "name=value&", escaped. */
void query_string_append(GString *url, struct text name, const char *value);
