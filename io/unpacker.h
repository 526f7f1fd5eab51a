/* Undoes gzip or zstd, a piece at a time. Files that were joined unpack as one. */
#pragma once

#include "core/text.h"

enum {
    UNPACKER_MAGIC_BYTES = 4
};

struct unpacker;

/* Whether bytes that start like this are compressed, or with `so_far` might turn out to be. */
bool unpacker_fits(struct text start, bool so_far);

struct unpacker *unpacker_new(struct text start);
void unpacker_free(struct unpacker *unpacker); /* NULL is allowed. */

/* Takes bytes off `packed` and appends up to `room` to `out`. Returns NULL, or what is damaged. */
const char *unpacker_run(struct unpacker *unpacker, struct text *packed, GString *out, size_t room);

/* Whether the packed bytes could end here. */
bool unpacker_is_whole(const struct unpacker *unpacker);
