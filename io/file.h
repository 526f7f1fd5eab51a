/* Files that a crash cannot leave behind, or leave half written. */
#pragma once

#include "core/error.h"
#include "core/text.h"

/* A new file in TMPDIR, which cannot be left behind. On failure -1, and errno tells why. */
int file_open_nameless(void);
/* Sets the error from errno, and returns false. */
bool temporary_file_fail(struct error *error);

/* Waits until a file, or a folder's list of files, is on the disk. On failure errno tells why. */
bool path_sync(const char *path);

/* Writes a private file under a name that starts with its own and a dot, and renames that once it
 * is on the disk. */
bool file_replace(const char *path, struct text contents, struct error *error);
