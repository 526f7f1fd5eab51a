#include "bolts/map/splitter.h"

#include "filter/unicode.h"
#include "formats/json_scan.h"

void splitter_init(struct splitter *splitter, enum split_kind kind, const char *separator) {
    *splitter = (struct splitter){kind, text_of(separator), g_string_new(NULL)};
}

void splitter_destroy(struct splitter *splitter) {
    g_string_free(splitter->room, TRUE);
}

/* Finds where words start and end from a bit for each byte, 32 at a time. */
WIDE_LOOP static void add_words(struct builder *builder, size_t field, struct text text,
                                GString *room) {
    text_blank_between_words(room, text);
    char *blanked = room->str;
    memset(blanked + text.length, ' ', WORDS_PADDING);
    builder_make_room(builder, text.length / 2 + 1);
    uint8_t *restrict tags = builder->batch.fields[field].tags;
    uint64_t *restrict cells = builder->batch.fields[field].cells;
    size_t count = builder->batch.count, start = 0;
    uint32_t was_in_word = 0;
    for (size_t at = 0; at <= text.length; at += 32) {
        uint32_t in_word = ~mark_32_bytes(blanked + at, ' ', 0);
        uint32_t follows_word = in_word << 1 | was_in_word;
        uint32_t starts = in_word & ~follows_word;
        for (uint32_t ends = ~in_word & follows_word; ends; ends &= ends - 1, was_in_word = 0) {
            if (!was_in_word) {
                start = at + (size_t)__builtin_ctz(starts);
                starts &= starts - 1;
            }
            size_t length = at + (size_t)__builtin_ctz(ends) - start;
            bool is_short = length <= SHORT_TEXT_BYTES;
            tags[count] = (uint8_t)(is_short ? VALUE_SHORT_TEXT + length : VALUE_TEXT);
            cells[count++] = is_short
                                 ? load_word(blanked + start) & first_bytes_mask(length)
                                 : builder_store(builder, (struct text){blanked + start, length});
        }
        start = starts ? at + (size_t)__builtin_ctz(starts) : start;
        was_in_word = in_word >> 31;
    }
    builder->batch.count = count;
}

static void add_piece(struct builder *builder, size_t field, struct value piece) {
    builder_make_room(builder, 1);
    builder_set(builder, &builder->batch.fields[field], &piece);
    builder->batch.count++;
}

static void add_separated(const struct splitter *splitter, struct builder *builder, size_t field,
                          struct text text) {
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

void splitter_split(struct splitter *splitter, const struct value *whole, struct builder *builder,
                    size_t field) {
    char digits[DECIMAL_TEXT_BYTES];
    struct text text = whole->text;
    if (value_is_missing(whole))
        return;
    if (value_is_decimal(whole))
        text =
            text_between(digits, decimal_write(digits, whole->number, whole->tag - VALUE_DECIMAL));
    else if (whole->tag == VALUE_BOOLEAN)
        text = text_of(whole->number ? "true" : "false");
    splitter->room->len = 0;
    if (splitter->kind == SPLIT_WORDS) {
        add_words(builder, field, text, splitter->room);
    } else if (splitter->kind == SPLIT_SEPARATED) {
        add_separated(splitter, builder, field, text);
    } else {
        size_t count = 0;
        const struct value *elements = json_read_array(text, splitter->room, &count);
        for (size_t i = 0; i < count; i++)
            add_piece(builder, field, elements[i]);
    }
}
