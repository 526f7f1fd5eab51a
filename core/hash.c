#include "core/hash.h"

#include "core/named_column.h"
#include "core/time.h"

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

static inline uint64_t cell_word(const struct batch *batch, const struct column *column,
                                 size_t row) {
    if (tag_is_short_text(column->tags[row]))
        return column->cells[row];
    struct value value = column_value(batch, column, row);
    return hash_value(&value);
}

void hash_add_present(const struct batch *batch, const struct column *column, uint64_t salt,
                      uint64_t *hashes) {
    for (size_t row = 0; (row = tags_find_used(column->tags, row, batch->count)) < batch->count;
         row++)
        if (column->tags[row] != VALUE_NULL)
            hashes[row] += hash_word(salt + cell_word(batch, column, row));
}

void hash_column(const struct batch *batch, const struct column *column, uint64_t *hashes) {
    for (size_t row = 0; row < batch->count; row++)
        hashes[row] = hash_word(hashes[row] + cell_word(batch, column, row));
}

/* What an id of that spelling adds to a hash. Inlined, it draws false warnings of bounds. */
__attribute__((noinline)) static uint64_t word_of_spelling(struct text spelling) {
    uint64_t word = 0;
    if (spelling.length > SHORT_TEXT_BYTES)
        return hash_text(spelling);
    memcpy(&word, spelling.bytes, spelling.length);
    return word;
}

/* The same for a number of at most eight digits, which are all worked out at once. */
static uint64_t word_of_small_number(uint64_t number) {
    uint64_t fours = number / 10000 | number % 10000 << 32;
    uint64_t hundreds = (fours * 10486 >> 20) & UINT64_C(0x0000007f0000007f);
    uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t tens = (twos * 103 >> 10) & UINT64_C(0x000f000f000f000f);
    uint64_t digits = tens | (twos - 10 * tens) << 8;
    return (digits | EVERY_BYTE('0')) >> (__builtin_ctzll(digits | UINT64_C(1) << 56) & ~7);
}

/* Written out with no exponent and no spare zeros, unless that would be longer than any id. */
static uint64_t word_of_numeral(struct text numeral) {
    enum {
        FARTHEST_POINT = 256
    };
    bool is_negative = text_take(&numeral, '-');
    g_autofree char *spelling = g_strndup(numeral.bytes, numeral.length);
    size_t length = strcspn(spelling, "eE"), whole = strcspn(spelling, ".eE");
    int64_t exponent = spelling[length] ? g_ascii_strtoll(spelling + length + 1, NULL, 10) : 0;
    int64_t point = (int64_t)whole + CLAMP(exponent, INT32_MIN, INT32_MAX);
    g_autoptr(GString) digits = g_string_new_len(spelling, (gssize)length);
    g_string_erase(digits, (gssize)whole, whole < length);
    size_t zeros = strspn(digits->str, "0");
    point -= (int64_t)zeros;
    if (g_string_erase(digits, 0, (gssize)zeros)->len == 0)
        return word_of_small_number(0);
    while (digits->str[digits->len - 1] == '0')
        g_string_truncate(digits, digits->len - 1);
    if (ABS(point) > FARTHEST_POINT)
        return hash_text(buffer_text(digits));
    for (; point < 1; point++)
        g_string_prepend_c(digits, '0');
    while ((int64_t)digits->len < point)
        g_string_append_c(digits, '0');
    if (point < (int64_t)digits->len)
        g_string_insert_c(digits, point, '.');
    return word_of_spelling(buffer_text(is_negative ? g_string_prepend_c(digits, '-') : digits));
}

static uint64_t word_of_key(struct value value) {
    char spelling[MAX((int)DECIMAL_TEXT_BYTES, (int)TIME_TEXT_BYTES)];
    if (value_is_decimal(&value))
        return word_of_spelling(text_between(
            spelling, decimal_write_trimmed(spelling, value.number, value.tag - VALUE_DECIMAL)));
    if (value.tag == VALUE_INSTANT)
        return word_of_spelling(text_between(spelling, time_write(spelling, value.number)));
    return value.tag == VALUE_NUMERAL ? word_of_numeral(value.text)
           : value_is_missing(&value) ? 0
                                      : hash_value(&value);
}

static void hash_keys(const struct batch *batch, const struct column *column, uint64_t *hashes) {
    enum {
        FIRST_OF_NINE_DIGITS = 100000000
    };
    for (size_t row = 0; row < batch->count; row++) {
        uint64_t word = column->cells[row];
        if (column->tags[row] == VALUE_DECIMAL && word < FIRST_OF_NINE_DIGITS)
            word = word_of_small_number(word);
        else if (!tag_is_short_text(column->tags[row]))
            word = word_of_key(column_value(batch, column, row));
        hashes[row] = hash_word(hashes[row] + word);
    }
}

void hash_fields(const struct batch *batch, const char *const *names, uint64_t *hashes) {
    struct named_column named = {0};
    memset(hashes, 0, batch->count * sizeof *hashes);
    for (; *names; names++)
        if (batch->points && strcmp(*names, GEOMETRY_FIELD) == 0 && !batch_field(batch, *names))
            for (size_t row = 0; row < batch->count; row++)
                hashes[row] = hash_word(hashes[row] + load_word(&batch->points[row]));
        else
            hash_keys(batch, named_column_read(&named, batch, *names), hashes);
    named_column_destroy(&named);
}
