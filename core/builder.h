/* Owns the memory of a batch while rows are added to it.
 *
 * To add one row, fill the arrays of `batch` at index `batch.count`, set its id and fields with
 * builder_set(), and raise the count, which must stay within `capacity`. Fields start absent. */
#pragma once

#include "core/batch.h"

struct builder {
    struct batch batch;
    size_t capacity;
    GString *heap;
    /* Fields that were dropped leave their names and their zeroed columns, for the next ones. */
    GHashTable *names;
    size_t column_count;
};

void builder_init(struct builder *builder, unsigned parts, size_t capacity);
void builder_destroy(struct builder *builder);

/* Drops the rows. Fields keep their indexes. */
void builder_clear(struct builder *builder);
/* Drops the rows after the first `count`. Their text stays in the heap. */
void builder_truncate(struct builder *builder, size_t count);
/* Drops the rows and the fields. */
void builder_reset(struct builder *builder);
/* Drops the rows, and the fields too once many have piled up. For use with builder_append(). */
void builder_recycle(struct builder *builder);

/* Grows so that `count` more rows fit. */
void builder_make_room(struct builder *builder, size_t count);

/* The index in `batch.fields` of the field of that name, which is added if it is new. */
size_t builder_field(struct builder *builder, const char *name);
bool builder_has_field(const struct builder *builder, const char *name);

/* Copies text to the heap and returns its cell. */
uint64_t builder_store(struct builder *builder, struct text text);

/* Sets one of the builder's columns in the row being added. Text is copied; however short
 * it is, eight bytes must be readable at its start. */
static inline void builder_set(struct builder *builder, struct column *column,
                               const struct value *value) {
    unsigned tag = value->tag;
    uint64_t cell = (uint64_t)value->number;
    if (tag == VALUE_TEXT && value->text.length <= SHORT_TEXT_BYTES) {
        tag = VALUE_SHORT_TEXT + (unsigned)value->text.length;
        cell = load_word(value->text.bytes) & first_bytes_mask(value->text.length);
    } else if (tag_is_in_heap(tag)) {
        cell = builder_store(builder, value->text);
    } else if (tag <= VALUE_NULL) {
        cell = 0;
    }
    column->tags[builder->batch.count] = (uint8_t)tag;
    column->cells[builder->batch.count] = cell;
}

/* Appends `count` rows of `from`: those listed in `rows`, or if that is NULL the run from `first`.
 * The builder grows as needed. Parts that `from` lacks are left for the caller to fill. */
void builder_append(struct builder *builder, const struct batch *from, const uint32_t *rows,
                    size_t first, size_t count);

/* Recycles the builder, appends, and gives its batch. */
static inline const struct batch *builder_refill(struct builder *builder, const struct batch *from,
                                                 const uint32_t *rows, size_t first, size_t count) {
    builder_recycle(builder);
    builder_append(builder, from, rows, first, count);
    return &builder->batch;
}

/* About how much memory the rows take. */
size_t builder_bytes(const struct builder *builder);
/* The same for one row with so many fields, but without its text. */
size_t builder_row_bytes(size_t field_count);
/* And for one row of a batch, with the text of its fields. */
size_t batch_row_bytes(const struct batch *batch, size_t row);
