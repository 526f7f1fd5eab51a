/* Rows set aside by the hashes of their keys, so that they can be worked on a share at a time. */
#pragma once

#include "core/batch.h"
#include "core/error.h"

enum {
    PARTITION_COUNT = 32
};

struct partitions;

/* Each `depth` shares rows out differently, so that a partition can be split again. */
struct partitions *partitions_new(unsigned parts, unsigned depth);
void partitions_free(struct partitions *partitions); /* NULL is allowed. */

/* The keys end with NULL. */
bool partitions_add(struct partitions *partitions, const struct batch *batch,
                    const char *const *keys, struct error *error);

/* A partition's next batch, valid until the next call, or NULL at its end. */
bool partitions_next(struct partitions *partitions, unsigned partition, const struct batch **batch,
                     struct error *error);
/* Goes back to its first batch. */
void partitions_rewind(struct partitions *partitions, unsigned partition);
