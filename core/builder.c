#include "core/builder.h"

#include "core/limits.h"

#include <stddef.h>

enum {
    MOST_SPARE_CELLS = 2 * BATCH_MANY_FIELDS * BATCH_ROWS
};

struct known_name {
    size_t field; /* Its index plus one, or zero if it has been dropped. */
    char text[];
};

static struct known_name *known_name_of(const char *text) {
    return (void *)(text - offsetof(struct known_name, text));
}

/* New rows are zero, which is to say absent. */
static void resize_column(struct column *column, size_t old_rows, size_t rows) {
    struct column old = *column;
    column->tags = g_new0(uint8_t, rows);
    column->cells = g_new0(uint64_t, rows);
    if (old_rows > 0) {
        memcpy(column->tags, old.tags, old_rows);
        memcpy(column->cells, old.cells, old_rows * sizeof *old.cells);
    }
    g_free(old.tags);
    g_free(old.cells);
}

static void clear_column(struct column *column, size_t first, size_t end) {
    if (first >= end)
        return;
    memset(column->tags + first, 0, end - first);
    memset(column->cells + first, 0, (end - first) * sizeof *column->cells);
}

static void keep_columns(struct builder *builder, size_t count) {
    while (builder->column_count > count)
        resize_column(&builder->batch.fields[--builder->column_count], 0, 0);
}

/* A capacity of zero frees the arrays. */
static void resize(struct builder *builder, size_t capacity) {
    struct batch *batch = &builder->batch;
    keep_columns(builder, batch->field_count);
    for (const struct batch_array *array = batch_arrays; array < batch_arrays + BATCH_ARRAY_COUNT;
         array++)
        if (batch->parts & array->part)
            batch_array_set(batch, array,
                            g_realloc_n(batch_array_get(batch, array), capacity, array->row_bytes));
    if (batch->parts & PART_TRACK)
        resize_column(&batch->ids, batch->count, capacity);
    for (size_t i = 0; i < batch->field_count; i++)
        resize_column(&batch->fields[i], batch->count, capacity);
    builder->capacity = capacity;
}

void builder_init(struct builder *builder, unsigned parts, size_t capacity) {
    *builder = (struct builder){
        .batch = {.parts = parts},
        .heap = g_string_new(NULL),
        .names = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
    };
    builder->batch.heap = buffer_text(builder->heap);
    resize(builder, capacity);
}

void builder_destroy(struct builder *builder) {
    builder->batch.count = builder->batch.field_count = 0;
    resize(builder, 0);
    g_free(builder->batch.fields);
    g_string_free(builder->heap, TRUE);
    g_hash_table_unref(builder->names);
}

void builder_make_room(struct builder *builder, size_t count) {
    if (builder->batch.count + count > builder->capacity)
        resize(builder, MAX(builder->batch.count + count, 2 * builder->capacity));
}

void builder_truncate(struct builder *builder, size_t count) {
    struct batch *batch = &builder->batch;
    for (size_t i = 0; i < batch->field_count; i++)
        clear_column(&batch->fields[i], count, batch->count);
    batch->count = count;
}

void builder_clear(struct builder *builder) {
    builder_truncate(builder, 0);
    builder->batch.heap = buffer_text(g_string_truncate(builder->heap, 0));
}

void builder_reset(struct builder *builder) {
    struct batch *batch = &builder->batch;
    size_t spare_count = MOST_SPARE_CELLS / MAX(builder->capacity, 1);
    for (size_t i = 0; i < batch->field_count; i++) {
        known_name_of(batch->fields[i].name)->field = 0;
        if (i < spare_count)
            clear_column(&batch->fields[i], 0, batch->count);
    }
    keep_columns(builder, spare_count);
    if (g_hash_table_size(builder->names) > LIMIT_PACKED_FIELDS)
        g_hash_table_remove_all(builder->names);
    batch->field_count = 0;
    builder_clear(builder);
}

void builder_recycle(struct builder *builder) {
    if (builder->batch.field_count > BATCH_MANY_FIELDS)
        builder_reset(builder);
    else
        builder_clear(builder);
}

size_t builder_field(struct builder *builder, const char *name) {
    struct batch *batch = &builder->batch;
    struct known_name *known = g_hash_table_lookup(builder->names, name);
    if (known && known->field)
        return known->field - 1;
    if (!known) {
        size_t bytes = strlen(name) + 1;
        known = g_malloc(sizeof *known + bytes);
        g_hash_table_insert(builder->names, memcpy(known->text, name, bytes), known);
    }
    if (batch->field_count == builder->column_count) {
        batch->fields = g_renew(struct column, batch->fields, ++builder->column_count);
        batch->fields[batch->field_count] = (struct column){0};
        resize_column(&batch->fields[batch->field_count], 0, builder->capacity);
    }
    batch->fields[batch->field_count].name = known->text;
    known->field = ++batch->field_count;
    return known->field - 1;
}

bool builder_has_field(const struct builder *builder, const char *name) {
    const struct known_name *known = g_hash_table_lookup(builder->names, name);
    return known && known->field;
}

uint64_t builder_store(struct builder *builder, struct text text) {
    if (G_UNLIKELY(builder->heap->len > UINT32_MAX))
        g_error("a batch has over 4 GiB of text, which its cells cannot address");
    uint64_t cell = builder->heap->len | (uint64_t)text.length << 32;
    buffer_append(builder->heap, text);
    builder->batch.heap = buffer_text(builder->heap);
    return cell;
}

struct selection {
    const uint32_t *rows;
    size_t first, count;
};

static void gather(void *restrict to, const void *restrict from, size_t row_bytes,
                   struct selection selection) {
    size_t skipped_bytes = selection.rows ? 0 : selection.first * row_bytes;
    gather_rows(to, (const char *)from + skipped_bytes, row_bytes, selection.rows, selection.count);
}

static void append_column(struct builder *builder, struct column *to, const struct batch *batch,
                          const struct column *from, struct selection selection) {
    uint8_t *tags = to->tags + builder->batch.count;
    uint64_t *cells = to->cells + builder->batch.count;
    gather(tags, from->tags, sizeof *tags, selection);
    gather(cells, from->cells, sizeof *cells, selection);
    if (batch->heap.length > 0)
        for (size_t i = 0; i < selection.count; i++)
            if (tag_is_in_heap(tags[i]))
                cells[i] = builder_store(builder, heap_text(batch, cells[i]));
}

static bool selection_uses(const struct column *column, struct selection selection) {
    if (!selection.rows)
        return column_is_used(&(struct column){.tags = column->tags + selection.first},
                              selection.count);
    for (size_t i = 0; i < selection.count; i++)
        if (column->tags[selection.rows[i]] != VALUE_ABSENT)
            return true;
    return false;
}

void builder_append(struct builder *builder, const struct batch *from, const uint32_t *rows,
                    size_t first, size_t count) {
    struct batch *to = &builder->batch;
    struct selection selection = {rows, first, count};
    if (count == 0)
        return;
    builder_make_room(builder, count);
    for (const struct batch_array *array = batch_arrays; array < batch_arrays + BATCH_ARRAY_COUNT;
         array++)
        if (to->parts & from->parts & array->part)
            gather((char *)batch_array_get(to, array) + to->count * array->row_bytes,
                   batch_array_get(from, array), array->row_bytes, selection);
    if (to->parts & from->parts & PART_TRACK)
        append_column(builder, &to->ids, from, &from->ids, selection);
    for (size_t i = 0; (to->parts & PART_FIELDS) && i < from->field_count; i++) {
        if (!selection_uses(&from->fields[i], selection))
            continue;
        size_t index = builder_field(builder, from->fields[i].name);
        append_column(builder, &to->fields[index], from, &from->fields[i], selection);
    }
    to->count += count;
}

size_t builder_row_bytes(size_t field_count) {
    enum {
        REPORT_BYTES = 35,
        FIELD_BYTES = 9
    };
    return REPORT_BYTES + FIELD_BYTES * field_count;
}

size_t batch_row_bytes(const struct batch *batch, size_t row) {
    return builder_row_bytes(batch->field_count) + batch_row_text_bytes(batch, row);
}

size_t builder_bytes(const struct builder *builder) {
    return builder->batch.count * builder_row_bytes(builder->batch.field_count) +
           builder->batch.heap.length;
}
