/* For memory that is read in an order which the processor cannot foresee. */
#pragma once

#include <stddef.h>

/* Starts to load it into the cache. It need not be readable. */
static inline void prefetch_bytes(const void *start, size_t bytes) {
    enum {
        LINE_BYTES = 64
    };
    for (size_t offset = 0; offset < bytes; offset += LINE_BYTES)
        __builtin_prefetch((const char *)start + offset);
}
