/* How two rows compare: negative if the first comes first, and zero if neither does. */
#pragma once

#include "core/batch.h"
#include "core/value_order.h"

/* By time, then by source and position. Needs the track and order parts. */
static inline int rows_time_order(const struct batch *a, size_t a_row, const struct batch *b,
                                  size_t b_row) {
    return a->times_ms[a_row] != b->times_ms[b_row]
               ? THREE_WAY(a->times_ms[a_row], b->times_ms[b_row])
           : a->sources[a_row] != b->sources[b_row]
               ? THREE_WAY(a->sources[a_row], b->sources[b_row])
               : THREE_WAY(a->positions[a_row], b->positions[b_row]);
}

static inline bool row_has_id(const struct batch *batch, size_t row) {
    return batch->ids.tags[row] > VALUE_NULL;
}

/* Of a row that has one. */
static inline struct text row_id(const struct batch *batch, size_t row) {
    unsigned tag = batch->ids.tags[row];
    return tag_is_short_text(tag)
               ? (struct text){(const char *)&batch->ids.cells[row], tag - VALUE_SHORT_TEXT}
               : heap_text(batch, batch->ids.cells[row]);
}

/* Of the first bytes of its id. Rows whose keys differ are in that order by rows_id_order(). */
static inline uint64_t row_id_key(const struct batch *batch, size_t row) {
    return row_has_id(batch, row) ? GUINT64_TO_BE(load_word(row_id(batch, row).bytes)) : 0;
}

/* By the bytes of their ids. Rows without one come first. */
static inline int rows_id_order(const struct batch *a, size_t a_row, const struct batch *b,
                                size_t b_row) {
    unsigned a_tag = a->ids.tags[a_row], b_tag = b->ids.tags[b_row];
    if (tag_is_short_text(a_tag) && tag_is_short_text(b_tag)) {
        uint64_t a_key = GUINT64_TO_BE(a->ids.cells[a_row]),
                 b_key = GUINT64_TO_BE(b->ids.cells[b_row]);
        return a_key != b_key ? THREE_WAY(a_key, b_key) : THREE_WAY(a_tag, b_tag);
    }
    if (!row_has_id(a, a_row) || !row_has_id(b, b_row))
        return row_has_id(a, a_row) - row_has_id(b, b_row);
    return text_order(row_id(a, a_row), row_id(b, b_row));
}
