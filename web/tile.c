#include "web/tile.h"
#include "core/varint.h"

enum {
    HEADER_BYTES = 12,
    MOST_CELL_BYTES = 12,
};

struct tile *tile_new(uint64_t key) {
    struct tile *tile = g_new(struct tile, 1);
    *tile = (struct tile){.key = key,
                          .cells = pairs_new(),
                          .changes = pairs_new(),
                          .delta = g_string_new(NULL),
                          .snapshot = g_string_new(NULL)};
    return tile;
}

void tile_free(void *pointer) {
    struct tile *tile = pointer;
    g_array_unref(tile->cells);
    g_array_unref(tile->changes);
    g_string_free(tile->delta, TRUE);
    g_string_free(tile->snapshot, TRUE);
    g_free(tile);
}

static void encode(const struct tile *tile, const GArray *array, GString *out) {
    const struct pair *cells = (const void *)array->data;
    uint32_t header[] = {cell_column(tile->key), cell_row(tile->key), array->len};
    g_string_truncate(out, 0);
    if (array->len == 0)
        return;
    char *at = buffer_reserve(out, HEADER_BYTES + (size_t)MOST_CELL_BYTES * array->len);
    at = mempcpy(at, header, sizeof header);
    for (uint64_t i = 0, next = 0; i < array->len; next = cells[i++].key + 1)
        at = varint_put(varint_put(at, cells[i].key - next), (uint64_t)cells[i].value);
    buffer_commit(out, at);
}

void tile_clear(struct tile *tile) {
    g_array_set_size(tile->cells, 0);
    tile->snapshot_is_current = false;
}

void tile_apply_changes(struct tile *tile) {
    struct pair merged[TILE_CELLS], *changes = (void *)tile->changes->data;
    const struct pair *cells = (const void *)tile->cells->data;
    guint count = 0, old = 0;
    for (guint i = 0; i < tile->changes->len; i++) {
        while (old < tile->cells->len && cells[old].key < changes[i].key)
            merged[count++] = cells[old++];
        if (old < tile->cells->len && cells[old].key == changes[i].key)
            changes[i].value += cells[old++].value;
        if (changes[i].value != 0)
            merged[count++] = changes[i];
    }
    encode(tile, tile->changes, tile->delta);
    if (tile->changes->len == 0)
        return;
    while (old < tile->cells->len)
        merged[count++] = cells[old++];
    g_array_append_vals(g_array_set_size(tile->cells, 0), merged, count);
    g_array_set_size(tile->changes, 0);
    tile->snapshot_is_current = false;
}

struct text tile_snapshot(struct tile *tile) {
    if (!tile->snapshot_is_current)
        encode(tile, tile->cells, tile->snapshot);
    tile->snapshot_is_current = true;
    return buffer_text(tile->snapshot);
}
