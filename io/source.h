/* The bytes of a file, a pipe or standard input, as UTF-8 if an encoding is named. */
#pragma once

#include "core/error.h"
#include "core/text.h"

struct source;

/* Whether several readers could each take any part of the path; if so, gives its size. */
bool source_is_seekable(const char *path, const char *encoding, uint64_t *size_bytes);

/* "-" is standard input. `padding` writable bytes will follow every view. Never blocks. */
struct source *source_open(const char *path, const char *encoding, size_t padding,
                           struct error *error);
void source_close(struct source *source); /* NULL is allowed. */

const char *source_name(const struct source *source); /* For messages. */
bool source_can_seek(const struct source *source);
int source_descriptor(const struct source *source);

struct source_view {
    char *bytes; /* Aligned to 8, and valid until the next view. */
    size_t length;
    bool is_last; /* If not, and it is shorter than wanted, poll the descriptor for more. */
};

/* Up to `wanted` bytes from `offset`. Unless the source can seek, the offset must not go back. */
bool source_view(struct source *source, uint64_t offset, size_t wanted, struct source_view *view,
                 struct error *error);
