#include "store/columns.h"

#include "core/hash.h"
#include "core/limits.h"

#include <zstd.h>

enum {
    FEWEST_BYTES_COMPRESSED = 96,
    COMPRESSION_LEVEL = 1,
    MOST_TEXT_BYTES = 2 * LIMIT_DOCUMENT_PART_BYTES,
    NO_COMMON_PLACES = DECIMAL_DIGITS + 1, /* Stored. The digits stand as they are. */
    RARE_MARK = 64, /* Stored, where a tag would be. The rows that have the field are listed. */
    RARE_ONE_IN = 8,
    MOST_RARE_ROWS = INTEGERS_MOST / RARE_ONE_IN,
};

struct column_coder {
    ZSTD_CCtx *compressor;
    ZSTD_DCtx *decompressor;
    GString *words;
    int64_t tags[INTEGERS_ROOM], numbers[INTEGERS_ROOM], indexes[INTEGERS_ROOM],
        lengths[INTEGERS_ROOM];
    struct text entries[INTEGERS_MOST];
    uint16_t slots[2 * INTEGERS_MOST]; /* Indexes of entries plus one, by hash. */
};

struct column_coder *column_coder_new(void) {
    struct column_coder *coder = g_new(struct column_coder, 1);
    coder->compressor = NULL;
    coder->decompressor = NULL;
    coder->words = g_string_new(NULL);
    return coder;
}

void column_coder_free(struct column_coder *coder) {
    ZSTD_freeCCtx(coder->compressor);
    ZSTD_freeDCtx(coder->decompressor);
    g_string_free(coder->words, TRUE);
    g_free(coder);
}

static inline bool is_number(int64_t tag) {
    return tag >= VALUE_DECIMAL || tag == VALUE_BOOLEAN;
}

static inline int64_t places_of(int64_t tag) {
    return MAX(tag - VALUE_DECIMAL, 0);
}

struct census {
    int64_t least_tag, most_tag;
    bool has_numbers, has_text;
};

WIDE_LOOP static uint64_t tag_set(const int64_t *tags, size_t count) {
    uint64_t seen = 0;
    for (size_t row = 0; row < count; row++)
        seen |= UINT64_C(1) << MIN((uint64_t)tags[row], 63);
    return seen;
}

static struct census take_census(const int64_t *tags, size_t count) {
    uint64_t seen = tag_set(tags, count);
    return (struct census){__builtin_ctzll(seen), 63 - __builtin_clzll(seen),
                           (seen >> VALUE_DECIMAL | (seen & 1 << VALUE_BOOLEAN)) != 0,
                           (seen & (1 << VALUE_TEXT | 1 << VALUE_NUMERAL | 1 << VALUE_JSON)) != 0};
}

/* 1.5 and 1.25 are close only once both have two places. A row with no number repeats the last. */
static void write_numbers(struct column_coder *coder, GString *out, const uint64_t *cells,
                          size_t count, struct census census, struct pieces pieces) {
    if (census.least_tag == census.most_tag) {
        integers_write(out, (const int64_t *)cells, count, pieces);
        return;
    }
    int64_t places = places_of(census.most_tag), last = 0;
    size_t first = 0;
    for (size_t row = 0; row < count && places != NO_COMMON_PLACES; row++)
        if (is_number(coder->tags[row]) &&
            __builtin_mul_overflow((int64_t)cells[row],
                                   powers_of_ten[places - places_of(coder->tags[row])], &last))
            places = NO_COMMON_PLACES;
    while (!is_number(coder->tags[first]))
        first++;
    for (size_t row = 0; row < count; row++) {
        size_t from = MAX(row, first);
        if (is_number(coder->tags[from]))
            last =
                (int64_t)cells[from] * (places == NO_COMMON_PLACES
                                            ? 1
                                            : powers_of_ten[places - places_of(coder->tags[from])]);
        coder->numbers[row] = last;
    }
    varint_write(out, (uint64_t)places);
    integers_write(out, coder->numbers, count, pieces);
}

static int64_t find_entry(struct column_coder *coder, struct text text, size_t slot_count,
                          size_t *entry_count) {
    size_t slot = hash_text(text) % slot_count;
    for (; coder->slots[slot]; slot = (slot + 1) % slot_count)
        if (text_equal(coder->entries[coder->slots[slot] - 1], text))
            return coder->slots[slot] - 1;
    coder->entries[*entry_count] = text;
    coder->lengths[*entry_count] = (int64_t)text.length;
    buffer_append(coder->words, text);
    coder->slots[slot] = (uint16_t)++ * entry_count;
    return coder->slots[slot] - 1;
}

/* The compressed length and bytes; or zero and the bytes as they are. */
static void write_words(struct column_coder *coder, GString *out) {
    struct text words = buffer_text(coder->words);
    size_t length = words.length;
    g_autofree char *compressed =
        words.length >= FEWEST_BYTES_COMPRESSED ? g_malloc(words.length) : NULL;
    if (compressed && (coder->compressor || (coder->compressor = ZSTD_createCCtx())))
        length = ZSTD_compressCCtx(coder->compressor, compressed, words.length, words.bytes,
                                   words.length, COMPRESSION_LEVEL);
    bool is_shorter = compressed && !ZSTD_isError(length) && length < words.length;
    varint_write(out, is_shorter ? length : 0);
    buffer_append(out, is_shorter ? (struct text){compressed, length} : words);
}

static void write_text(struct column_coder *coder, GString *out, const uint8_t *tags,
                       const uint64_t *cells, size_t count, struct text heap) {
    size_t entry_count = 0;
    int64_t index = 0;
    memset(coder->slots, 0, 2 * count * sizeof *coder->slots);
    g_string_truncate(coder->words, 0);
    for (size_t row = 0; row < count; row++) {
        bool is_short = tag_is_short_text(tags[row]);
        struct text text =
            is_short ? (struct text){(const char *)&cells[row], tags[row] - VALUE_SHORT_TEXT}
            : tag_is_in_heap(tags[row])
                ? (struct text){heap.bytes + (uint32_t)cells[row], cells[row] >> 32}
                : text_of("");
        if ((is_short || tag_is_in_heap(tags[row])) &&
            (entry_count == 0 || !text_equal(text, coder->entries[index])))
            index = find_entry(coder, text, 2 * count, &entry_count);
        coder->indexes[row] = index;
    }
    varint_write(out, entry_count);
    if (entry_count > 1)
        integers_write(out, coder->indexes, count, ONE_PIECE);
    integers_write(out, coder->lengths, entry_count, ONE_PIECE);
    write_words(coder, out);
}

static void write_values(struct column_coder *coder, GString *out, const uint8_t *tags,
                         const uint64_t *cells, size_t count, struct text heap,
                         struct pieces pieces) {
    bool is_uniform = memcmp(tags, tags + 1, count - 1) == 0;
    size_t tag_count = is_uniform ? 1 : count;
    for (size_t row = 0; row < tag_count; row++)
        coder->tags[row] = tag_is_short_text(tags[row]) ? VALUE_TEXT : tags[row];
    struct census census = take_census(coder->tags, tag_count);
    /* The one tag that all rows have, or else absent and then a list. */
    varint_write(out,
                 census.least_tag == census.most_tag ? (uint64_t)census.most_tag : VALUE_ABSENT);
    if (census.least_tag != census.most_tag)
        integers_write(out, coder->tags, count, ONE_PIECE);
    if (census.has_numbers)
        write_numbers(coder, out, cells, count, census, pieces);
    if (census.has_text)
        write_text(coder, out, tags, cells, count, heap);
}

/* The rows of a block that have a rare field, and values for some of them. */
struct rare_rows {
    size_t count;
    uint32_t rows[MOST_RARE_ROWS];
    uint8_t tags[MOST_RARE_ROWS];
    uint64_t cells[MOST_RARE_ROWS];
};

/* False if the field is not rare. */
static bool find_rare_rows(const uint8_t *tags, const uint64_t *cells, size_t count,
                           struct rare_rows *rare) {
    rare->count = tags_list_used(tags, count, rare->rows, count / RARE_ONE_IN);
    if (rare->count == 0 || rare->count > count / RARE_ONE_IN)
        return false;
    gather_rows(rare->tags, tags, sizeof *tags, rare->rows, rare->count);
    gather_rows(rare->cells, cells, sizeof *cells, rare->rows, rare->count);
    return true;
}

void column_write(struct column_coder *coder, GString *out, const uint8_t *tags,
                  const uint64_t *cells, size_t count, struct text heap, struct pieces pieces) {
    struct rare_rows rare;
    if (!find_rare_rows(tags, cells, count, &rare)) {
        write_values(coder, out, tags, cells, count, heap, pieces);
        return;
    }
    varint_write(out, RARE_MARK);
    varint_write(out, rare.count);
    for (size_t i = 0, next = 0; i < rare.count; next = rare.rows[i++] + 1)
        varint_write(out, rare.rows[i] - next);
    write_values(coder, out, rare.tags, rare.cells, rare.count, heap, ONE_PIECE);
}

static bool read_words(struct column_coder *coder, struct text bytes, size_t length,
                       struct text *words) {
    uint64_t compressed_length;
    if (!varint_read(&bytes, &compressed_length) ||
        (compressed_length ? compressed_length : length) != bytes.length)
        return false;
    *words =
        compressed_length
            ? (struct text){buffer_reserve(g_string_truncate(coder->words, 0), length + 8), length}
            : bytes;
    return !compressed_length ||
           ((coder->decompressor || (coder->decompressor = ZSTD_createDCtx())) &&
            ZSTD_decompressDCtx(coder->decompressor, (char *)words->bytes, length, bytes.bytes,
                                bytes.length) == length);
}

static bool read_dictionary(struct column_coder *coder, struct text bytes, size_t count) {
    uint64_t entry_count, length = 0;
    struct text words;
    if (!varint_read(&bytes, &entry_count) || entry_count - 1 >= count)
        return false;
    if (entry_count == 1)
        memset(coder->indexes, 0, count * sizeof *coder->indexes);
    if ((entry_count > 1 && !integers_read(&bytes, coder->indexes, count, ONE_PIECE)) ||
        !integers_read(&bytes, coder->lengths, entry_count, ONE_PIECE))
        return false;
    for (size_t i = 0; i < entry_count; i++)
        length += MIN((uint64_t)coder->lengths[i], MOST_TEXT_BYTES + 1);
    if (length > MOST_TEXT_BYTES || !read_words(coder, bytes, length, &words))
        return false;
    for (size_t i = 0; i < entry_count; words = text_after(words, (size_t)coder->lengths[i++]))
        coder->entries[i] = (struct text){words.bytes, (size_t)coder->lengths[i]};
    /* From here on, each entry's cell once it is in the builder's heap. */
    memset(coder->lengths, 0, entry_count * sizeof *coder->lengths);
    for (size_t row = 0; row < count; row++)
        if ((uint64_t)coder->indexes[row] >= entry_count)
            return false;
    return true;
}

static void copy_uniform_numbers(const int64_t *numbers, uint8_t tag, struct row_choice choice,
                                 uint8_t *tags, uint64_t *cells) {
    memset(tags, tag, choice.count);
    gather_rows(cells, numbers, sizeof *cells, choice.rows, choice.count);
}

/* With a common tag, only the first is set. */
static bool read_tags(struct column_coder *coder, struct text *bytes, size_t count,
                      uint64_t *common_tag) {
    if (!varint_read(bytes, common_tag))
        return false;
    coder->tags[0] = (int64_t)*common_tag;
    return *common_tag || integers_read(bytes, coder->tags, count, ONE_PIECE);
}

/* After the mark. */
static bool read_rare_rows(struct text *bytes, size_t count, struct rare_rows *rare) {
    uint64_t listed, skipped;
    if (!varint_read(bytes, &listed) || listed - 1 >= count / RARE_ONE_IN)
        return false;
    rare->count = listed;
    for (size_t i = 0, next = 0; i < listed; next = rare->rows[i++] + 1) {
        if (!varint_read(bytes, &skipped) || skipped >= count - next)
            return false;
        rare->rows[i] = (uint32_t)(next + skipped);
    }
    return true;
}

bool column_add_tags(struct column_coder *coder, struct text bytes, size_t count, uint64_t *tags) {
    uint64_t common_tag;
    if (text_take(&bytes, RARE_MARK)) {
        struct rare_rows rare;
        if (!read_rare_rows(&bytes, count, &rare))
            return false;
        *tags |= UINT64_C(1) << VALUE_ABSENT;
        count = rare.count;
    }
    if (!read_tags(coder, &bytes, count, &common_tag))
        return false;
    *tags |= tag_set(coder->tags, common_tag ? 1 : count);
    return true;
}

static bool read_values(struct column_coder *coder, struct text bytes, size_t count,
                        struct pieces pieces, struct row_choice choice, struct builder *builder,
                        uint8_t *tags, uint64_t *cells, size_t *text_bytes) {
    uint64_t common_tag, places = NO_COMMON_PLACES;
    if (!read_tags(coder, &bytes, count, &common_tag))
        return false;
    struct census census = take_census(coder->tags, common_tag ? 1 : count);
    if (census.most_tag > VALUE_DECIMAL + DECIMAL_DIGITS ||
        (census.has_numbers && !common_tag &&
         (!varint_read(&bytes, &places) || places > NO_COMMON_PLACES ||
          (int64_t)places < places_of(census.most_tag))) ||
        (census.has_numbers && !integers_read(&bytes, coder->numbers, count, pieces)) ||
        (census.has_text && !read_dictionary(coder, bytes, count)))
        return false;
    if (common_tag && census.has_numbers) {
        copy_uniform_numbers(coder->numbers, (uint8_t)common_tag, choice, tags, cells);
        return true;
    }
    for (size_t i = 0; i < choice.count; i++) {
        size_t row = choice.rows ? choice.rows[i] : i;
        int64_t tag = coder->tags[common_tag ? 0 : row], cell = 0;
        if (is_number(tag)) {
            cell = coder->numbers[row];
            if (places != NO_COMMON_PLACES && (int64_t)places != places_of(tag))
                cell /= powers_of_ten[(int64_t)places - places_of(tag)];
        } else if (tag_is_in_heap((unsigned)tag)) {
            struct text text = coder->entries[coder->indexes[row]];
            int64_t *stored = &coder->lengths[coder->indexes[row]];
            if (tag == VALUE_TEXT && text.length <= SHORT_TEXT_BYTES) {
                tag = VALUE_SHORT_TEXT + (int64_t)text.length;
                cell = (int64_t)(load_word(text.bytes) & first_bytes_mask(text.length));
            } else {
                cell = *stored = *stored ? *stored : (int64_t)builder_store(builder, text);
                *text_bytes += text.length;
            }
        } else if (tag > VALUE_NULL) {
            return false;
        }
        tags[i] = (uint8_t)tag;
        cells[i] = (uint64_t)cell;
    }
    return true;
}

/* Lists which of the rare rows are chosen, and where each is in the choice. Returns how many. */
static size_t choose_rare_rows(const struct rare_rows *rare, struct row_choice choice,
                               uint32_t *chosen, uint32_t *places) {
    size_t count = 0;
    for (uint32_t i = 0, place = 0; i < rare->count; i++) {
        uint32_t row = rare->rows[i];
        while (choice.rows && place < choice.count && choice.rows[place] < row)
            place++;
        chosen[count] = i;
        places[count] = choice.rows ? place : row;
        count += places[count] < choice.count && (!choice.rows || choice.rows[place] == row);
    }
    return count;
}

bool column_read(struct column_coder *coder, struct text bytes, size_t count, struct pieces pieces,
                 struct row_choice choice, struct builder *builder, struct column *column,
                 size_t *text_bytes) {
    uint8_t *tags = column->tags + builder->batch.count;
    uint64_t *cells = column->cells + builder->batch.count;
    if (!text_take(&bytes, RARE_MARK))
        return read_values(coder, bytes, count, pieces, choice, builder, tags, cells, text_bytes);
    struct rare_rows rare;
    uint32_t chosen[MOST_RARE_ROWS], places[MOST_RARE_ROWS];
    if (!read_rare_rows(&bytes, count, &rare))
        return false;
    size_t chosen_count = choose_rare_rows(&rare, choice, chosen, places);
    if (!read_values(coder, bytes, rare.count, ONE_PIECE, (struct row_choice){chosen, chosen_count},
                     builder, rare.tags, rare.cells, text_bytes))
        return false;
    for (size_t i = 0; i < chosen_count; i++) {
        tags[places[i]] = rare.tags[i];
        cells[places[i]] = rare.cells[i];
    }
    return true;
}
