/* The bytes of a file, a pipe or a socket: unpacked if they are compressed, and as UTF-8 if an
 * encoding is named. */
#pragma once

#include "core/error.h"
#include "core/text.h"

enum {
    SOURCE_PADDING = 129 /* Writable bytes that follow every view. */
};

struct pipe_copy;
struct source;

/* The folder of a copy from `updraft sync` stands for this file in it, wherever a path is taken. */
#define REPLICA_FILE_NAME "layer.copy"
bool source_is_replica(const char *path);

/* Whether the path is a file that can be read again; if so, gives its size. */
bool source_is_file(const char *path, uint64_t *size_bytes);

/* "-" is standard input. Never blocks. */
struct source *source_open(const char *path, const char *encoding, struct error *error);
/* Opens a path that is no file, so that source_of_copy() can read it any number of times. */
struct pipe_copy *source_start_copy(const char *path, struct error *error);
/* It reads as the pipe would, but a view may start anywhere. The copy must outlive it. */
struct source *source_of_copy(struct pipe_copy *copy, const char *path, const char *encoding);
/* The descriptor becomes the source's. */
struct source *source_adopt(int descriptor, const char *name, const char *encoding);
/* Of a copy of the bytes. */
struct source *source_of_bytes(struct text bytes, const char *encoding, struct error *error);
void source_close(struct source *source); /* NULL is allowed. */

const char *source_name(const struct source *source); /* For messages. */
void source_rename(struct source *source, const char *name);
int source_descriptor(const struct source *source);
bool source_can_rewind(const struct source *source);
/* Whether any offset is as quick to reach as the next. */
bool source_can_seek(const struct source *source);
/* These bytes of a source that can seek will not be viewed again, so a copy need not keep them. */
void source_forget(struct source *source, uint64_t from, uint64_t to);
/* How far into the stored bytes an offset that was just viewed is, roughly. */
uint64_t source_stored_offset(const struct source *source, uint64_t offset);

struct source_view {
    char *bytes; /* Aligned to 8, and valid until the next view. */
    size_t length;
    bool is_last; /* If not, and it is shorter than wanted, poll the descriptor for more. */
    bool is_cut;  /* It is the last, but only because the source broke off. */
};

/* Up to `wanted` bytes from `offset`, which may go back only if the source can rewind. */
bool source_view(struct source *source, uint64_t offset, size_t wanted, struct source_view *view,
                 struct error *error);

/* How much it has read from the start of the last view on. */
size_t source_held_bytes(const struct source *source);

/* After a view that is cut: what is wrong with the compressed data, or NULL if it is not to blame.
 */
const char *source_damage(const struct source *source);
