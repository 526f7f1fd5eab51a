#include "formats/packed.h"

#include "core/builder.h"
#include "core/limits.h"
#include "formats/json_scan.h"
#include "formats/roles.h"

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

void packed_view_destroy(struct packed_view *view) {
    g_free(view->batch.fields);
    *view = (struct packed_view){0};
}

struct value_check {
    const struct batch *batch;
    size_t
        heap_budget; /* Cells may not share bytes, or a small batch could unfold to a huge one. */
    bool is_id;
};

static bool heap_value_is_valid(struct value_check *check, unsigned tag, uint64_t cell) {
    if ((uint32_t)cell + (cell >> 32) > check->batch->heap.length ||
        cell >> 32 > check->heap_budget)
        return false;
    struct text text = heap_text(check->batch, cell);
    check->heap_budget -= text.length;
    if (text.length > (check->is_id ? LIMIT_ID_BYTES : LIMIT_DOCUMENT_PART_BYTES))
        return false;
    if (tag == VALUE_TEXT)
        return text.length > SHORT_TEXT_BYTES && text_is_utf8(text);
    unsigned found = json_tag_of(text);
    return found == tag || (tag == VALUE_NUMERAL && found >= VALUE_DECIMAL);
}

static bool value_is_valid(struct value_check *check, unsigned tag, uint64_t cell) {
    if (tag_is_short_text(tag)) {
        size_t length = tag - VALUE_SHORT_TEXT;
        return (cell & ~first_bytes_mask(length)) == 0 && (length > 0 || !check->is_id) &&
               text_is_utf8((struct text){(const char *)&cell, length});
    }
    if (check->is_id && tag != VALUE_ABSENT && tag != VALUE_TEXT)
        return false;
    if (tag >= VALUE_DECIMAL)
        return tag <= VALUE_DECIMAL + DECIMAL_DIGITS &&
               (int64_t)cell < powers_of_ten[DECIMAL_DIGITS] &&
               (int64_t)cell > -powers_of_ten[DECIMAL_DIGITS];
    if (tag_is_in_heap(tag))
        return heap_value_is_valid(check, tag, cell);
    return tag <= VALUE_BOOLEAN && cell <= (tag == VALUE_BOOLEAN);
}

/* Whether the column holds only small decimals, short ASCII text and gaps. Nearly all do, and this
 * has no branches. */
WIDE_LOOP static bool is_plainly_valid(const uint8_t *tags, const uint64_t *cells, size_t rows,
                                       bool is_id) {
    uint64_t faults = 0;
    for (size_t row = 0; row < rows; row++) {
        uint64_t tag = tags[row], cell = cells[row], spare = VALUE_SHORT_TEXT + 8 - tag;
        uint64_t text = (spare < 8) & (cell <= UINT64_MAX >> (8 * spare & 63)) &
                        ((cell & EVERY_BYTE(0x80)) == 0);
        uint64_t decimal = (tag - VALUE_DECIMAL <= DECIMAL_DIGITS) &
                           (cell + (UINT64_C(1) << 59) < UINT64_C(1) << 60) & !is_id;
        faults |= (text | decimal | ((tag | cell) == 0)) ^ 1;
    }
    return !faults;
}

static bool column_is_valid(struct value_check *check, const struct column *column) {
    if (is_plainly_valid(column->tags, column->cells, check->batch->count, check->is_id))
        return true;
    for (size_t row = 0; row < check->batch->count; row++)
        if (!value_is_valid(check, column->tags[row], column->cells[row]))
            return false;
    return true;
}

bool packed_check_values(const struct batch *batch, struct error *error) {
    struct value_check check = {.batch = batch, .heap_budget = batch->heap.length, .is_id = true};
    if ((batch->parts & PART_TRACK) && !column_is_valid(&check, &batch->ids))
        return error_set(error, ERROR_INPUT, "packed batch has damaged ids");
    if (batch->field_count > LIMIT_PACKED_FIELDS)
        return error_set(error, ERROR_INPUT, "packed batch has over %d fields",
                         LIMIT_PACKED_FIELDS);
    check.is_id = false;
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < batch->field_count; i++) {
        const struct column *field = &batch->fields[i];
        struct text name = text_of(field->name);
        if (name.length > LIMIT_FIELD_NAME_BYTES || !text_is_utf8(name) ||
            (name_is_core(field->name, batch->parts) && strcmp(field->name, GEOMETRY_FIELD) != 0) ||
            !g_hash_table_add(names, (void *)field->name))
            return error_set(error, ERROR_INPUT, "packed batch has an unusable field name");
        if (!column_is_valid(&check, field))
            return error_set(error, ERROR_INPUT, "packed batch has damaged values of \"%.*s\"",
                             TEXT_QUOTE(name));
    }
    return true;
}
