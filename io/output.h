/* A file or standard output, written in large pieces. */
#pragma once

#include "core/error.h"
#include "core/text.h"

struct output;

/* "-" is standard output. A regular file is replaced only when the output is finished, so a run
 * that fails leaves the old one whole, even if it was also the input. */
struct output *output_open(const char *path, struct error *error);

/* The same, but a file is emptied at once and can be followed as it grows. */
struct output *output_open_growing(const char *path, struct error *error);

/* If nobody reads a pipe any more, the process ends quietly by SIGPIPE, as filters do. */
bool output_write(struct output *output, struct text bytes, struct error *error);
/* Writes a buffer and empties it. */
bool output_drain(struct output *output, GString *buffer, struct error *error);

bool output_finish(struct output *output, struct error *error);
void output_free(struct output *output); /* NULL is allowed. */

/* Writes all the bytes to a descriptor. On failure errno tells why. */
bool write_fully(int descriptor, struct text bytes);
