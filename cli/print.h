/* A command's short answer, on standard output. */
#pragma once

#include "core/error.h"

/* Fails as output_drain() does. */
bool print(struct error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));
