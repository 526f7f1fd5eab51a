/* Compression for a map's tile, where zlib would take a quarter of the request's time. It finds
 * only runs of one byte, a word at a time, and has deflate's fixed codes. */
#pragma once

#include "core/text.h"

enum {
    RUN_DEFLATE_MOST_BYTES = 1 << 20
};

/* Appends a zlib stream of at most that many bytes. */
void run_deflate(struct text bytes, GString *out);
