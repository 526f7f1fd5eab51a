/* For memory that is read in an order which the processor cannot foresee. */
#pragma once

#include <stddef.h>

/* Starts to load it into the cache. It need not be readable. GCC takes a function that only does
 * this for one with no effect, and drops its calls, so each such function must always be inlined.
 */
__attribute__((always_inline)) static inline void prefetch_bytes(const void *start, size_t bytes) {
    enum {
        LINE_BYTES = 64
    };
    for (size_t offset = 0; offset < bytes; offset += LINE_BYTES)
        __builtin_prefetch((const char *)start + offset);
}
