/* A folder that only this user can enter, and that only one run uses at a time. */
#pragma once

#include "core/error.h"
#include "core/text.h"

struct folder {
    char *path;
    int lock; /* Children inherit it, so the folder is taken until the last of them has gone. */
    bool is_temporary;
};

/* Makes the folder if it is missing. */
bool folder_open(struct folder *folder, const char *path, struct error *error);
/* A new folder in TMPDIR. Those that killed runs left there are removed on the way. */
bool folder_open_temporary(struct folder *folder, struct error *error);
/* Leaves a process behind that removes a temporary folder once the run has gone, even if that is
 * killed. The caller must have no threads. */
void folder_remove_after_run(const struct folder *folder);
/* Removes a temporary folder with all in it. A zeroed folder is allowed. */
void folder_close(struct folder *folder);

/* Removes a folder with all in it, as far as it can. */
void folder_remove(const char *path);

/* Whether it holds a history or checkpoints. */
bool folder_holds_data(const char *path);

/* In the data directory of a cluster's node, this file holds the address of the queue. */
#define NODE_MARK "cluster"
bool folder_is_of_node(const char *path);

/* Makes a folder inside another, and the way to it. */
bool folder_make(const char *path, struct error *error);
