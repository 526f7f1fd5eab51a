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
