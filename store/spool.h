/* Batches set aside in a temporary file, which has no name and so cannot be left behind. */
#pragma once

#include "formats/packed.h"

struct spool;

/* The file goes in TMPDIR, and only once the batches outgrow a few megabytes. */
struct spool *spool_new(void);
/* The same, once they outgrow that much. */
struct spool *spool_new_within(size_t memory_bytes);
void spool_free(struct spool *spool); /* NULL is allowed. */

bool spool_append(struct spool *spool, const struct batch *batch, unsigned parts,
                  struct error *error);
uint64_t spool_size(const struct spool *spool); /* The offset of the next batch. */

/* A zeroed reader starts at the first batch. */
struct spool_reader {
    uint64_t offset;
    struct packed_view view;
    GString *bytes;
};

/* Loads the batch at the reader's offset into its view, and moves the offset on. */
bool spool_read(const struct spool *spool, struct spool_reader *reader, struct error *error);
/* The same with one read less, given by how much that batch raised spool_size(). */
bool spool_read_sized(const struct spool *spool, struct spool_reader *reader, size_t bytes,
                      struct error *error);
void spool_reader_destroy(struct spool_reader *reader);
