#include "layers/picks.h"

void picks_destroy(struct picks *picks) {
    if (picks->shapes)
        builder_destroy(&picks->rows);
    g_clear_pointer(&picks->shapes, g_ptr_array_unref);
}

struct features picks_take(struct picks *picks, struct features from, unsigned parts,
                           const uint32_t *rows, size_t first, size_t count) {
    /* From a batch with an empty heap, a builder copies cells as they are. */
    struct batch cells = *from.batch;
    cells.heap.length = 0;
    if (picks->rows.batch.parts != (parts & cells.parts))
        picks_destroy(picks);
    if (!picks->shapes) {
        builder_init(&picks->rows, parts & cells.parts, MAX(count, 1));
        picks->shapes = g_ptr_array_new();
    }
    builder_refill(&picks->rows, &cells, rows, first, count);
    picks->rows.batch.heap = from.batch->heap;
    if (!from.shapes)
        return (struct features){&picks->rows.batch};
    g_ptr_array_set_size(picks->shapes, (int)count);
    const struct shape **shapes = (void *)picks->shapes->pdata;
    for (size_t i = 0; i < count; i++)
        shapes[i] = from.shapes[rows ? rows[i] : first + i];
    return (struct features){&picks->rows.batch, .shapes = shapes};
}
