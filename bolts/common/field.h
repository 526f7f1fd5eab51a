/* The error for a field that the user has named but no record has. */
#pragma once

#include "core/error.h"

/* Fails, listing the core fields of those parts and then `known`, which end with NULL. */
bool field_refuse(const char *name, unsigned parts, const char *const *known, struct error *error);
