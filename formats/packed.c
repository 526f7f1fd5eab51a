#include "formats/packed.h"

#include "core/builder.h"
#include "core/limits.h"

#define MAGIC "\x89UPK"

enum {
    VERSION = 1
};

struct header {
    char magic[4];
    uint16_t version, parts;
    uint32_t total_bytes, rows, field_count, name_bytes, heap_bytes, zero;
};
_Static_assert(sizeof(struct header) == PACKED_HEADER_BYTES, "the header has no padding");

static size_t size_of(const struct header *header) {
    size_t rows = header->rows;
    size_t columns = (size_t)header->field_count + !!(header->parts & PART_TRACK);
    size_t bytes = sizeof *header + columns * (8 * rows + whole_words(rows)) +
                   whole_words(header->name_bytes) + whole_words(header->heap_bytes);
    for (int i = 0; i < BATCH_ARRAY_COUNT; i++)
        if (header->parts & batch_arrays[i].part)
            bytes += whole_words(rows * batch_arrays[i].row_bytes);
    return bytes;
}

static bool is_written(const struct batch *batch, unsigned parts, size_t field) {
    return (parts & PART_FIELDS) && column_is_used(&batch->fields[field], batch->count);
}

static struct header header_of(const struct batch *batch, unsigned parts) {
    struct header header = {.magic = MAGIC,
                            .version = VERSION,
                            .parts = (uint16_t)(parts & batch->parts),
                            .rows = (uint32_t)batch->count};
    if (header.parts & (PART_TRACK | PART_FIELDS))
        header.heap_bytes = (uint32_t)batch->heap.length;
    for (size_t i = 0; i < batch->field_count; i++)
        if (is_written(batch, header.parts, i)) {
            header.field_count++;
            header.name_bytes += (uint32_t)strlen(batch->fields[i].name) + 1;
        }
    header.total_bytes = (uint32_t)size_of(&header);
    return header;
}

bool packed_has_magic(struct text bytes) {
    return text_starts_with(bytes, MAGIC);
}

size_t packed_find_magic(struct text bytes) {
    const char *found = memmem(bytes.bytes, bytes.length, MAGIC, strlen(MAGIC));
    return found ? (size_t)(found - bytes.bytes) : bytes.length;
}

size_t packed_claimed_size(struct text bytes) {
    struct header header;
    if (bytes.length < sizeof header || !packed_has_magic(bytes))
        return 0;
    memcpy(&header, bytes.bytes, sizeof header);
    return header.total_bytes < sizeof header || header.total_bytes % 8 ? 0 : header.total_bytes;
}

size_t packed_size(const struct batch *batch, unsigned parts) {
    return header_of(batch, parts).total_bytes;
}

static char *pad_section(char *end, size_t bytes) {
    memset(end, 0, whole_words(bytes) - bytes);
    return end + (whole_words(bytes) - bytes);
}

static char *write_section(char *out, const void *from, size_t bytes) {
    return bytes ? pad_section(mempcpy(out, from, bytes), bytes) : out;
}

static char *write_column(char *out, const struct column *column, size_t rows) {
    return write_section(write_section(out, column->cells, 8 * rows), column->tags, rows);
}

void packed_write(const struct batch *batch, unsigned parts, void *out) {
    struct header header = header_of(batch, parts);
    char *at = write_section(out, &header, sizeof header);
    for (int i = 0; i < BATCH_ARRAY_COUNT; i++)
        if (header.parts & batch_arrays[i].part)
            at = write_section(at, batch_array_get(batch, &batch_arrays[i]),
                               batch->count * batch_arrays[i].row_bytes);
    if (header.parts & PART_TRACK)
        at = write_column(at, &batch->ids, batch->count);
    char *name = at;
    at = pad_section(at + header.name_bytes, header.name_bytes);
    for (size_t i = 0; i < batch->field_count; i++)
        if (is_written(batch, header.parts, i)) {
            name = stpcpy(name, batch->fields[i].name) + 1;
            at = write_column(at, &batch->fields[i], batch->count);
        }
    write_section(at, batch->heap.bytes, header.heap_bytes);
}

void packed_append(GString *out, const struct batch *batch, unsigned parts) {
    size_t bytes = packed_size(batch, parts);
    char *at = buffer_reserve(out, bytes);
    packed_write(batch, parts, at);
    buffer_commit(out, at + bytes);
}

/* A copy shares no bytes between its cells, as the batch may. */
static void export_rows(GString *out, const struct batch *batch, unsigned parts, size_t first,
                        size_t count) {
    struct builder copy;
    builder_init(&copy, batch->parts & parts, count);
    builder_append(&copy, batch, NULL, first, count);
    bool fits = count == 1 || (copy.batch.field_count <= LIMIT_PACKED_FIELDS &&
                               packed_size(&copy.batch, parts) <= LIMIT_PACKED_BYTES);
    if (fits)
        packed_append(out, &copy.batch, parts);
    builder_destroy(&copy);
    if (fits)
        return;
    export_rows(out, batch, parts, first, count / 2);
    export_rows(out, batch, parts, first + count / 2, count - count / 2);
}

void packed_export(GString *out, const struct batch *batch, unsigned parts) {
    if (batch->heap.length == 0 && batch->field_count <= LIMIT_FIELDS)
        packed_append(out, batch, parts);
    else
        export_rows(out, batch, parts, 0, batch->count);
}

static void *take_section(const char **at, size_t bytes) {
    const char *section = *at;
    *at += whole_words(bytes);
    return (void *)section;
}

static void take_column(const char **at, struct column *column, size_t rows) {
    column->cells = take_section(at, 8 * rows);
    column->tags = take_section(at, rows);
}

bool packed_open(struct packed_view *view, struct text bytes, struct error *error) {
    struct header header;
    if (packed_claimed_size(bytes) == 0)
        return error_set(error, ERROR_INPUT, "not the start of a packed batch");
    memcpy(&header, bytes.bytes, sizeof header);
    if (header.version != VERSION)
        return error_set(error, ERROR_INPUT, "packed batch of version %u; this release reads %d",
                         header.version, VERSION);
    if (header.total_bytes > bytes.length)
        return error_set(error, ERROR_INPUT, "packed batch is cut short: %zu bytes of %u",
                         bytes.length, header.total_bytes);
    if (header.parts > (PART_ALL | PART_WEIGHT) ||
        header.field_count > MIN(header.name_bytes, 1 << 24) ||
        size_of(&header) != header.total_bytes)
        return error_set(error, ERROR_INPUT, "packed batch has a damaged header");

    struct batch *batch = &view->batch;
    if (header.field_count > view->field_room)
        batch->fields =
            g_renew(struct column, batch->fields, view->field_room = header.field_count);
    *batch = (struct batch){.count = header.rows, .parts = header.parts, .fields = batch->fields};
    const char *at = bytes.bytes + sizeof header;
    for (int i = 0; i < BATCH_ARRAY_COUNT; i++)
        if (header.parts & batch_arrays[i].part)
            batch_array_set(batch, &batch_arrays[i],
                            take_section(&at, batch->count * batch_arrays[i].row_bytes));
    if (header.parts & PART_TRACK)
        take_column(&at, &batch->ids, batch->count);
    struct text names = {take_section(&at, header.name_bytes), header.name_bytes};
    for (; batch->field_count < header.field_count; batch->field_count++) {
        const char *end = memchr(names.bytes, '\0', names.length);
        if (!end)
            return error_set(error, ERROR_INPUT, "packed batch has damaged field names");
        batch->fields[batch->field_count].name = names.bytes;
        take_column(&at, &batch->fields[batch->field_count], batch->count);
        names = text_between(end + 1, text_end(names));
    }
    batch->heap = (struct text){at, header.heap_bytes};
    return true;
}

bool packed_take(struct packed_view *view, struct text *bytes, struct error *error) {
    if (!packed_open(view, *bytes, error))
        return false;
    *bytes = text_after(*bytes, packed_claimed_size(*bytes));
    return true;
}

void packed_view_destroy(struct packed_view *view) {
    g_free(view->batch.fields);
    *view = (struct packed_view){0};
}
