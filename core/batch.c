#include "core/batch.h"

#include <stddef.h>

const struct batch_array batch_arrays[BATCH_ARRAY_COUNT] = {
    {PART_POINT, offsetof(struct batch, points), sizeof(struct point)},
    {PART_TRACK, offsetof(struct batch, times_ms), sizeof(int64_t)},
    {PART_ORDER, offsetof(struct batch, positions), sizeof(uint64_t)},
    {PART_ORDER, offsetof(struct batch, sources), sizeof(uint8_t)},
    {PART_TRACK, offsetof(struct batch, flags), sizeof(uint8_t)},
    {PART_WEIGHT, offsetof(struct batch, weights), sizeof(uint64_t)},
};

void *batch_array_get(const struct batch *batch, const struct batch_array *array) {
    void *rows;
    memcpy(&rows, (const char *)batch + array->pointer_offset, sizeof rows);
    return rows;
}

void batch_array_set(struct batch *batch, const struct batch_array *array, void *rows) {
    memcpy((char *)batch + array->pointer_offset, &rows, sizeof rows);
}

uint64_t batch_weight(const struct batch *batch) {
    uint64_t weight = batch->weights ? 0 : batch->count;
    for (size_t row = 0; batch->weights && row < batch->count; row++)
        weight += batch->weights[row];
    return weight;
}

size_t batch_row_text_bytes(const struct batch *batch, size_t row) {
    size_t bytes = 0;
    for (size_t i = 0; i < batch->field_count; i++)
        bytes += tag_is_in_heap(batch->fields[i].tags[row]) ? batch->fields[i].cells[row] >> 32 : 0;
    return bytes;
}

size_t batch_count_portion(const struct batch *batch, const uint32_t *rows, size_t first,
                           size_t count) {
    count = MIN(count, BATCH_ROWS);
    if (batch->heap.length <= BATCH_TEXT_BYTES)
        return count;
    size_t taken = 0;
    for (size_t bytes = 0; taken < count && bytes < BATCH_TEXT_BYTES; taken++)
        bytes += batch_row_text_bytes(batch, rows ? rows[taken] : first + taken);
    return taken;
}

const struct column *batch_field(const struct batch *batch, const char *name) {
    for (size_t i = 0; i < batch->field_count; i++)
        if (strcmp(batch->fields[i].name, name) == 0)
            return &batch->fields[i];
    return NULL;
}

GHashTable *batch_index_fields(const struct batch *batch) {
    GHashTable *by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < batch->field_count; i++)
        g_hash_table_insert(by_name, (void *)batch->fields[i].name, &batch->fields[i]);
    return by_name;
}

size_t tags_list_used(const uint8_t *tags, size_t count, uint32_t *rows, size_t most) {
    size_t listed = 0;
    for (size_t row = 0; (row = tags_find_used(tags, row, count)) < count; row++) {
        if (listed == most)
            return most + 1;
        rows[listed++] = (uint32_t)row;
    }
    return listed;
}

bool column_is_used(const struct column *column, size_t count) {
    return tags_find_used(column->tags, 0, count) < count;
}

bool name_is_reserved(const char *name) {
    return g_strv_contains((const char *[]){"id", "t", "lon", "lat", "geom", NULL}, name);
}
