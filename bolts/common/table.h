/* Builds and emits the rows of an answer whose fields are fixed. */
#pragma once

#include "core/builder.h"
#include "topology/component.h"

/* Field i of the builder's batch is `names[i]`. They end with NULL. */
void table_init(struct builder *table, unsigned parts, const char *const *names);

/* These set a field of the row that is being added. An instant becomes text. */
void table_set(struct builder *table, size_t field, struct value value);
static inline void table_set_count(struct builder *table, size_t field, uint64_t count) {
    table_set(table, field, value_decimal((int64_t)count, 0));
}
/* To 15 digits. Null unless it is finite. */
void table_set_real(struct builder *table, size_t field, double real);

static inline bool table_is_full(const struct builder *table) {
    enum {
        FULL_HEAP_BYTES = 256 << 10
    };
    return table->batch.count == table->capacity || table->batch.heap.length >= FULL_HEAP_BYTES;
}

/* These also clear it. */
void table_emit(struct builder *table, struct task *task);
void table_save(struct builder *table, struct snapshot *snapshot, unsigned kind, enum reach reach);
