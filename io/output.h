/* A file or standard output, written in large pieces. */
#pragma once

#include "core/error.h"
#include "core/text.h"

struct held_setup;
struct output;

/* The same interned text for any spelling of a path. */
const char *output_identity(const char *path);

/* "-" is standard output. A regular file is replaced only when the output is finished, so a run
 * that fails leaves the old one whole, even if it was also the input. */
struct output *output_open(const char *path, struct error *error);

/* What is written is appended to the buffer, which must outlive the output. */
struct output *output_to_buffer(GString *buffer);

/* As output_open(), but a file is written in place, and can be followed as it grows. It is emptied
 * at once, unless it is to be resumed. */
struct output *output_open_growing(const char *path, bool resumes, struct error *error);

/* Standard output, held back as in held_output.h. */
struct output *output_open_held(const struct held_setup *setup, struct error *error);

/* How far a growing file or held output has got; 0 for any other. With `syncs`, that much is on the
 * disk. On failure errno tells why. */
bool output_mark(struct output *output, bool syncs, uint64_t *mark);
/* Cuts those two back to a mark, and goes on from there. */
bool output_resume(struct output *output, uint64_t mark, struct error *error);
/* After that: whether what comes next follows earlier output. */
bool output_has_begun(const struct output *output);
/* Held output is written out up to a mark that will not be undone. */
bool output_publish(struct output *output, uint64_t mark, struct error *error);

/* Writes a buffer and empties it. If nobody reads a pipe any more, the process ends quietly by
 * SIGPIPE, as filters do. */
bool output_drain(struct output *output, GString *buffer, struct error *error);

bool output_finish(struct output *output, struct error *error);
void output_free(struct output *output); /* NULL is allowed. */

/* After a write that failed, does as output_drain() does. Returns false. */
bool output_fail(const char *name, struct error *error);

/* Writes all the bytes to a descriptor. On failure errno tells why. */
bool write_fully(int descriptor, struct text bytes);
