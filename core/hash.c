#include "core/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t hash_text(struct text text) {
    return XXH3_64bits(text.bytes, text.length);
}

static uint64_t hash_real(double real) {
    real += 0.0; /* Minus zero is zero. */
    return load_word(&real);
}

static uint64_t hash_value(const struct value *value) {
    if (value_is_decimal(value))
        return hash_real((double)value->number / (double)powers_of_ten[value->tag - VALUE_DECIMAL]);
    if (value->tag == VALUE_NUMERAL) {
        g_autofree char *spelling = g_strndup(value->text.bytes, value->text.length);
        return hash_real(g_ascii_strtod(spelling, NULL));
    }
    return tag_is_in_heap(value->tag) ? hash_text(value->text) : (uint64_t)value->number;
}

void hash_column(const struct batch *batch, const struct column *column, uint64_t *hashes) {
    for (size_t row = 0; row < batch->count; row++) {
        uint64_t word = column->cells[row];
        if (!tag_is_short_text(column->tags[row])) {
            struct value value = column_value(batch, column, row);
            word = hash_value(&value);
        }
        hashes[row] = hash_word(hashes[row] + word);
    }
}

static void hash_field(const struct batch *batch, const char *name, uint64_t *hashes) {
    bool has_track = batch->parts & PART_TRACK;
    const struct column *column =
        has_track && strcmp(name, "id") == 0 ? &batch->ids : batch_field(batch, name);
    if (column) {
        hash_column(batch, column, hashes);
        return;
    }
    bool is_time = has_track && strcmp(name, "t") == 0;
    bool is_place = (batch->parts & PART_POINT) && strcmp(name, "t") != 0 &&
                    strcmp(name, "id") != 0 && name_is_reserved(name);
    uint64_t mask = strcmp(name, "lon") == 0   ? UINT32_MAX
                    : strcmp(name, "lat") == 0 ? ~(uint64_t)UINT32_MAX
                                               : UINT64_MAX;
    for (size_t row = 0; row < batch->count; row++)
        hashes[row] = hash_word(hashes[row] + (is_time    ? (uint64_t)batch->times_ms[row]
                                               : is_place ? load_word(&batch->points[row]) & mask
                                                          : 0));
}

void hash_fields(const struct batch *batch, const char *const *names, uint64_t *hashes) {
    memset(hashes, 0, batch->count * sizeof *hashes);
    for (; *names; names++)
        hash_field(batch, *names, hashes);
}
