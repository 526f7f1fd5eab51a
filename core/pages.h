/* Zeroed memory for large tables that are read at random. It comes straight from the kernel, so it
 * goes back when freed, grows without a copy, and may use huge pages. Running out aborts. */
#pragma once

#include <stddef.h>

/* Allocates from NULL, frees at zero bytes, and otherwise resizes. Returns the new address. */
void *pages_resize(void *pages, size_t old_bytes, size_t new_bytes);
