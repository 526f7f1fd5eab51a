/* One task's state in a checkpoint: a file of checksummed pieces. docs/recovery.md gives the
 * layout. */
#pragma once

#include "core/batch.h"
#include "core/error.h"

/* Who gets a piece back, also when the number of tasks has changed. Part of the format. */
enum reach {
    REACH_BY_ID = 0,      /* Each row of a batch goes to the task that then owns its id. */
    REACH_ONE_TASK = 1,   /* For state that adds up, so that any one task may hold it. */
    REACH_EVERY_TASK = 2, /* Each task gets it, from every task that there was. */
    REACH_BY_HASH = 3,    /* As by id, but each row's position is the hash_fields() of its keys. */
};

/* Writes one file after another. Pieces are copied as they are added; a large file is checksummed
 * and written on a thread of its own. */
struct snapshot;

struct snapshot *snapshot_new(void);
void snapshot_free(struct snapshot *snapshot); /* Waits for a finished file. NULL is allowed. */

/* Overwrites the file in place, and must be followed by snapshot_finish(). */
void snapshot_start(struct snapshot *snapshot, const char *path, uint64_t checkpoint);
/* `kind` is the caller's own number for what the piece holds, from 1. */
void snapshot_add_bytes(struct snapshot *snapshot, unsigned kind, enum reach reach,
                        struct text bytes);
/* An empty batch adds nothing. */
void snapshot_add_batch(struct snapshot *snapshot, unsigned kind, enum reach reach,
                        const struct batch *batch);
/* Marks the snapshot as failed, with an errno. */
void snapshot_fail(struct snapshot *snapshot, int error_number);
void snapshot_finish(struct snapshot *snapshot);
/* Whether the finished file is closed, and if so, 0 or an errno. It is not synced. */
bool snapshot_is_written(struct snapshot *snapshot, int *error_number);

struct piece {
    unsigned kind;
    enum reach reach;
    struct text bytes;         /* Aligned to 8. */
    const struct batch *batch; /* NULL unless it was added as one. */
    unsigned task, task_count; /* Who saved it. */
};

typedef bool piece_visitor(void *context, struct piece piece, struct error *error);

/* Visits the pieces of a snapshot, whose bytes are aligned to 8. Fails on any damage, and if it
 * belongs to another checkpoint. The pieces' task numbers are left zero. */
bool snapshot_read(struct text bytes, uint64_t checkpoint, piece_visitor *visit, void *context,
                   struct error *error);

/* Copies a piece of bytes to an object, failing unless it has exactly that size. */
bool piece_copy(struct piece piece, void *object, size_t bytes, struct error *error);
/* Fails, saying that the piece is not what its kind should hold. */
bool piece_refuse(struct piece piece, struct error *error);
