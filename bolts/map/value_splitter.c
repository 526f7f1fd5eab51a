#include "bolts/map/value_splitter.h"

#include "filter/unicode.h"
#include "formats/json_scan.h"

enum {
    EDGES_AT_ONCE = 12 /* More than 32 bytes of prose mostly have. */
};

void value_splitter_init(struct value_splitter *splitter, enum split_kind kind,
                         const char *separator) {
    *splitter =
        (struct value_splitter){kind, text_of(separator), g_string_new(NULL), g_string_new(NULL)};
}

void value_splitter_destroy(struct value_splitter *splitter) {
    g_string_free(splitter->room, TRUE);
    g_string_free(splitter->edges, TRUE);
}

/* Writes the offsets at which words start and end, in turn, and up to EDGES_AT_ONCE of no meaning.
 * WORDS_PADDING spaces must follow the text. */
static inline size_t find_edges(struct text blanked, uint32_t *edges) {
    size_t count = 0;
    uint32_t was_in_word = 0;
    for (uint32_t at = 0; at <= blanked.length; at += 32) {
        uint32_t in_word = ~mark_32_bytes(blanked.bytes + at, ' ', 0);
        uint64_t changes = in_word ^ (in_word << 1 | was_in_word);
        uint32_t *next = edges + count;
        count += (size_t)__builtin_popcountll(changes);
        do {
#pragma GCC unroll 16
            for (int i = 0; i < EDGES_AT_ONCE; i++, changes &= changes - 1)
                *next++ = at + (uint32_t)__builtin_ctzll(changes | UINT64_C(1) << 32);
        } while (changes);
        was_in_word = in_word >> 31;
    }
    return count;
}

/* The lengths of words cannot be predicted, so hardly any branch depends on them: each word is
 * copied to the heap, whose end moves on only past a long one. */
WIDE_LOOP static void add_words(struct value_splitter *splitter, struct builder *builder,
                                size_t field, struct text text) {
    text_blank_between_words(splitter->room, text);
    char *blanked = splitter->room->str;
    memset(blanked + text.length, ' ', WORDS_PADDING);
    uint32_t *edges =
        (void *)buffer_reserve(splitter->edges, (text.length + 1 + EDGES_AT_ONCE) * sizeof *edges);
    size_t count = find_edges(buffer_text(splitter->room), edges) / 2;
    builder_make_room(builder, count);
    uint8_t *restrict tags = builder->batch.fields[field].tags + builder->batch.count;
    uint64_t *restrict cells = builder->batch.fields[field].cells + builder->batch.count;
    buffer_reserve(builder->heap, text.length + WORDS_PADDING);
    char *heap = builder->heap->str;
    size_t used = builder->heap->len;
    for (size_t i = 0; i < count; i++) {
        const char *word = blanked + edges[2 * i];
        uint64_t length = edges[2 * i + 1] - edges[2 * i];
        uint64_t if_long = -(uint64_t)(length > SHORT_TEXT_BYTES);
        uint64_t short_cell = load_word(word) & first_bytes_mask(length & ~if_long);
        tags[i] = (uint8_t)((VALUE_TEXT & if_long) | ((VALUE_SHORT_TEXT + length) & ~if_long));
        cells[i] = short_cell | ((used | length << 32) & if_long);
        memcpy(heap + used, word, WORDS_PADDING);
        if (length > WORDS_PADDING)
            memcpy(heap + used, word, length);
        used += length & if_long;
    }
    buffer_commit(builder->heap, heap + used);
    builder->batch.heap = buffer_text(builder->heap);
    builder->batch.count += count;
}

static void add_piece(struct builder *builder, size_t field, struct value piece) {
    builder_make_room(builder, 1);
    builder_set(builder, &builder->batch.fields[field], &piece);
    builder->batch.count++;
}

static void add_separated(const struct value_splitter *splitter, struct builder *builder,
                          size_t field, struct text text) {
    struct text separator = splitter->separator;
    buffer_append(splitter->room, text);
    buffer_reserve(splitter->room, SHORT_TEXT_BYTES);
    struct text rest = buffer_text(splitter->room);
    for (const char *found;
         (found = memmem(rest.bytes, rest.length, separator.bytes, separator.length));
         rest = text_between(found + separator.length, text_end(rest)))
        add_piece(builder, field, value_text(text_between(rest.bytes, found)));
    add_piece(builder, field, value_text(rest));
}

void value_splitter_split(struct value_splitter *splitter, const struct value *whole,
                          struct builder *builder, size_t field) {
    char digits[DECIMAL_TEXT_BYTES];
    struct text text = whole->text;
    if (value_is_missing(whole))
        return;
    if (value_is_decimal(whole))
        text = value_spell_decimal(whole, digits);
    else if (whole->tag == VALUE_BOOLEAN)
        text = text_of(whole->number ? "true" : "false");
    splitter->room->len = 0;
    if (splitter->kind == SPLIT_WORDS) {
        add_words(splitter, builder, field, text);
    } else if (splitter->kind == SPLIT_SEPARATED) {
        add_separated(splitter, builder, field, text);
    } else {
        size_t count = 0;
        const struct value *elements = json_read_array(text, splitter->room, &count);
        for (size_t i = 0; i < count; i++)
            add_piece(builder, field, elements[i]);
    }
}
