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

/* By the bytes of their ids. Rows without one come first. */
static inline int rows_id_order(const struct batch *a, size_t a_row, const struct batch *b,
                                size_t b_row) {
    unsigned a_tag = a->ids.tags[a_row], b_tag = b->ids.tags[b_row];
    if (tag_is_short_text(a_tag) && tag_is_short_text(b_tag)) {
        uint64_t a_key = GUINT64_TO_BE(a->ids.cells[a_row]),
                 b_key = GUINT64_TO_BE(b->ids.cells[b_row]);
        return a_key != b_key ? THREE_WAY(a_key, b_key) : THREE_WAY(a_tag, b_tag);
    }
    struct value a_id = column_value(a, &a->ids, a_row), b_id = column_value(b, &b->ids, b_row);
    return value_order(&a_id, &b_id);
}
