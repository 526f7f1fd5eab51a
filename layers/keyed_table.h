/* Records by id, in the order of their ids' hashes, so the order depends on nothing but the
 * content. A table never changes, and threads may share it. Changes give a new one, which shares
 * with the old one every chunk that they do not touch. */
#pragma once

#include "core/builder.h"

/* A stretch of the hashes. Its batch is not empty, and each row's position is its hash. */
struct keyed_chunk {
    struct builder rows;
    /* For whoever owns the table, to keep what it has worked out from the rows. */
    void *digest;
    GDestroyNotify free_digest;
};

struct keyed_table {
    size_t bytes; /* Roughly, and counting the chunks that it shares. */
    GPtrArray *chunks;
};

struct keyed_table *keyed_table_new(void);
struct keyed_table *keyed_table_share(struct keyed_table *table);
void keyed_table_release(struct keyed_table *table);

/* Each row takes the place of any earlier one of its id, and with REPORT_END only deletes that. A
 * row with no id is told apart by its position, which serves as its hash. The batch has all parts.
 */
struct keyed_table *keyed_table_with(const struct keyed_table *table, const struct batch *changes);

uint64_t keyed_hash_of_id(struct text id);
/* The index of the only chunk that could hold a hash. Zero if there are no chunks. */
size_t keyed_table_find(const struct keyed_table *table, uint64_t hash);

static inline struct keyed_chunk *keyed_table_chunk(const struct keyed_table *table, size_t index) {
    return table->chunks->pdata[index];
}
