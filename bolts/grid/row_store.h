/* The fields of one row for each small number, and when that number last changed. Batches are kept
 * whole as they arrive, so a row is copied again only if it outlives most of its batch. */
#pragma once

#include "core/id_table.h"
#include "store/snapshot.h"

struct row_store;

struct row_store *row_store_new(void);
void row_store_free(struct row_store *store); /* NULL is allowed. */

/* Numbers must be below the room, which is a power of two and never shrinks. */
void row_store_set_room(struct row_store *store, size_t room);

#define ROW_DROPS (UINT32_C(1) << 31)

/* Each row replaces that of its number, unless that is ID_REFUSED. With ROW_DROPS added, it leaves
 * the number with no fields. */
void row_store_put(struct row_store *store, const struct batch *batch, const uint32_t *numbers);
void row_store_drop(struct row_store *store, uint32_t number);

/* As id_table_retain(). The others must have no fields. */
void row_store_retain(struct row_store *store, const bool *kept, size_t count);

/* About how much memory a number's fields take. Zero if it has none. */
size_t row_store_bytes(const struct row_store *store, uint32_t number);

/* Puts numbers in the order in which they are quickest to copy. */
void row_store_arrange(const struct row_store *store, uint32_t *numbers, size_t count);
/* Fills an empty builder with the fields of the first few, as many as make a batch of moderate
 * size, and at least one. Other parts are left for the caller. */
void row_store_copy(const struct row_store *store, const uint32_t *numbers, size_t count,
                    struct builder *builder);

/* Sets a field in the first `count` rows of a builder, which has room for them. The numbers may be
 * in any order. Returns how many it set: fewer if their text is large, but at least one. */
size_t row_store_copy_field(struct row_store *store, const uint32_t *numbers, size_t count,
                            const char *name, struct builder *builder);

/* Batches are also saved whole, which is many times quicker than picking their rows out. After
 * row_store_save(), save each number's place with whatever identifies it; then end with
 * row_store_end_save(). The place of a number with no fields is zero. */
void row_store_save(struct row_store *store, struct snapshot *snapshot, unsigned kind);
uint64_t row_store_place(const struct row_store *store, uint32_t number);
void row_store_end_save(struct snapshot *snapshot, unsigned kind);

/* In the same order. The rows that no number takes are let go. False on damage. */
bool row_store_restore(struct row_store *store, struct piece piece);
bool row_store_restore_place(struct row_store *store, uint32_t number, uint64_t place);

/* A mark of this moment. It is never zero. */
uint64_t row_store_mark(struct row_store *store);
/* Whether a change since the mark has been lost with its number. */
bool row_store_has_forgotten(const struct row_store *store, uint64_t mark);
/* The highest number below `end` that has changed since the mark, or else ID_REFUSED. It skips
 * unchanged numbers by the block. */
uint32_t row_store_last_changed(const struct row_store *store, uint64_t mark, size_t end);
bool row_store_has_changed(const struct row_store *store, uint64_t mark);
