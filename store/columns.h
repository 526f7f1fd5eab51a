/* One field's values in a block: tags, then numbers, then a dictionary of text. */
#pragma once

#include "core/builder.h"
#include "store/integers.h"

/* Holds what is costly to make anew. One thread at a time. */
struct column_coder;

struct column_coder *column_coder_new(void);
void column_coder_free(struct column_coder *coder);

/* Cells with text point into `heap`. Those of absent rows are not read. */
void column_write(struct column_coder *coder, GString *out, const uint8_t *tags,
                  const uint64_t *cells, size_t count, struct text heap, struct pieces pieces);

/* Some rows of a block: those listed, which must rise, or with no list the first `count`. */
struct row_choice {
    const uint32_t *rows;
    size_t count;
};

/* Sets the chosen rows in a column of the builder, from `batch.count` on. Rows of equal text share
 * its bytes; `text_bytes` grows by what they would take if they did not. False if the bytes are
 * damaged. */
bool column_read(struct column_coder *coder, struct text bytes, size_t count, struct pieces pieces,
                 struct row_choice choice, struct builder *builder, struct column *column,
                 size_t *text_bytes);

/* Sets a bit for each tag that the column has, reading no values. False if it is damaged. */
bool column_add_tags(struct column_coder *coder, struct text bytes, size_t count, uint64_t *tags);
