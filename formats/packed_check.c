/* Checks the values of a packed batch that came from outside. */
#include "formats/packed.h"

#include "core/limits.h"
#include "formats/json_scan.h"
#include "formats/roles.h"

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
    if (check->is_id && text.length > LIMIT_ID_BYTES)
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
