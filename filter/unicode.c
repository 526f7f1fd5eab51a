#include "filter/unicode.h"

enum {
    FEW_RETRIED_BYTES = 256
};

static size_t character_bytes(struct text text) {
    return MIN((size_t)g_utf8_skip[(uint8_t)*text.bytes], text.length);
}

/* Takes a byte or a character off the text, and what it matches off the pattern. */
static bool take_match(struct text *text, struct text *pattern) {
    if (text_take(pattern, '_')) {
        *text = text_after(*text, character_bytes(*text));
        return true;
    }
    if (pattern->length > 1)
        text_take(pattern, '\\');
    return text_take(pattern, *text->bytes) && text_take(text, *text->bytes);
}

/* Follows all ways through the pattern at once. Bit i stands for having matched i of its bytes and
 * _s, which a byte of the text may move on to the next bit, or leave as it is. */
static bool is_like_by_bits(struct text text, struct text pattern) {
    enum {
        STAYS_ALWAYS = UINT8_MAX + 1,
        STAYS_IN_CHARACTER,
        MOVES_AT_CHARACTER,
        REACHED,
        SET_COUNT
    };
    size_t words = pattern.length / 64 + 1, last = 0;
    g_autofree void *memory = g_new0(uint64_t, SET_COUNT * words);
    uint64_t(*sets)[SET_COUNT] = memory; /* Those of the bytes that move come first. */
    while (pattern.length > 0) {
        bool is_escaped = pattern.length > 1 && text_take(&pattern, '\\');
        unsigned set = (uint8_t)*pattern.bytes;
        pattern = text_after(pattern, 1);
        set = is_escaped ? set : set == '%' ? STAYS_ALWAYS : set == '_' ? MOVES_AT_CHARACTER : set;
        sets[last / 64][set] |= UINT64_C(1) << last % 64;
        last += set != STAYS_ALWAYS;
        sets[last / 64][STAYS_IN_CHARACTER] |= (uint64_t)(set == MOVES_AT_CHARACTER) << last % 64;
    }
    sets[0][REACHED] = 1;
    for (size_t i = 0; i < text.length; i++) {
        uint8_t byte = (uint8_t)text.bytes[i];
        uint64_t is_inside = (byte & 0xc0) == 0x80 ? UINT64_MAX : 0, carry = 0;
        for (size_t word = 0; word < words; word++) {
            uint64_t *set = sets[word], reached = set[REACHED];
            uint64_t moving = reached & (set[byte] | (set[MOVES_AT_CHARACTER] & ~is_inside));
            set[REACHED] = moving << 1 | carry |
                           (reached & (set[STAYS_ALWAYS] | (set[STAYS_IN_CHARACTER] & is_inside)));
            carry = moving >> 63;
        }
    }
    return sets[last / 64][REACHED] >> last % 64 & 1;
}

bool text_is_like(struct text text, struct text pattern) {
    /* Going back is quickest, unless much of the pattern matches again and again. */
    const struct text whole_text = text, whole_pattern = pattern;
    size_t retried_bytes = 0;
    /* Only the last % need ever take more: whatever an earlier one could take, so can it. */
    struct text untaken = {0}, after_run = {0};
    while (text.length > 0) {
        if (text_take(&pattern, '%')) {
            if (pattern.length == 0)
                return true;
            untaken = text;
            after_run = pattern;
        } else if (!take_match(&text, &pattern)) {
            if (!untaken.bytes)
                return false;
            retried_bytes += (size_t)(text.bytes - untaken.bytes);
            if (retried_bytes > FEW_RETRIED_BYTES + whole_text.length)
                return is_like_by_bits(whole_text, whole_pattern);
            text = untaken = text_after(untaken, character_bytes(untaken));
            pattern = after_run;
        }
    }
    return text_count(pattern, '%') == pattern.length;
}

struct text text_skip_characters(struct text text, size_t count) {
    for (; count > 0 && text.length > 0; count--)
        text = text_after(text, character_bytes(text));
    return text;
}

size_t text_count_characters(struct text text) {
    size_t count = 0;
    for (size_t i = 0; i < text.length; i++)
        count += (text.bytes[i] & 0xc0) != 0x80;
    return count;
}

struct text text_trim_spaces(struct text text) {
    while (text.length > 0 && g_unichar_isspace(g_utf8_get_char(text.bytes)))
        text = text_after(text, character_bytes(text));
    while (text.length > 0 && g_unichar_isspace(g_utf8_get_char(g_utf8_prev_char(text_end(text)))))
        text = text_between(text.bytes, g_utf8_prev_char(text_end(text)));
    return text;
}

typedef uint8_t lanes __attribute__((vector_size(16), aligned(1), may_alias));

static lanes lanes_between(lanes bytes, uint8_t first, uint8_t last) {
    return (lanes)(bytes - first <= (uint8_t)(last - first));
}

static lanes lower_lanes(lanes bytes) {
    return bytes ^ (lanes_between(bytes, 'A', 'Z') & 0x20);
}

static lanes upper_lanes(lanes bytes) {
    return bytes ^ (lanes_between(bytes, 'a', 'z') & 0x20);
}

static lanes blank_lanes(lanes bytes) {
    lanes stays = lanes_between(bytes | 0x20, 'a', 'z') | lanes_between(bytes, '0', '9') |
                  lanes_between(bytes, 0x80, 0xff);
    return (bytes & stays) | (~stays & ' ');
}

/* Writes the changed text to `to`, which has room for a vector more. Returns whether it is ASCII.
 */
static inline bool change_lanes(char *to, struct text text, lanes (*change)(lanes)) {
    lanes last = {0};
    size_t last_at = MAX(text.length, sizeof last) - sizeof last;
    if (text.length < sizeof last)
        memcpy(&last, text.bytes, text.length);
    else
        last = *(const lanes *)(text.bytes + last_at);
    lanes seen = last;
    for (size_t at = 0; at < last_at; at += sizeof last) {
        lanes bytes = *(const lanes *)(text.bytes + at);
        seen |= bytes;
        *(lanes *)(to + at) = change(bytes);
    }
    *(lanes *)(to + last_at) = change(last);
    return !((load_word(&seen) | load_word((char *)&seen + 8)) & EVERY_BYTE(0x80));
}

static inline void change_case(GString *out, struct text text, lanes (*change_ascii)(lanes),
                               char *(*convert)(const char *, gssize)) {
    char *copy = buffer_reserve(out, text.length + sizeof(lanes));
    if (change_lanes(copy, text, change_ascii)) {
        buffer_commit(out, copy + text.length);
        return;
    }
    /* GLib stops at a NUL. */
    for (const char *end = text_end(text); text.length > 0;) {
        struct text run = text_take_until(&text, '\0');
        g_autofree char *converted = convert(run.bytes, (gssize)run.length);
        buffer_append(out, (struct text){converted, strlen(converted) + (text_end(run) < end)});
    }
}

void text_fold_case(GString *out, struct text text) {
    change_case(out, text, lower_lanes, g_utf8_casefold);
}

void text_lower_case(GString *out, struct text text) {
    change_case(out, text, lower_lanes, g_utf8_strdown);
}

void text_upper_case(GString *out, struct text text) {
    change_case(out, text, upper_lanes, g_utf8_strup);
}

static void blank_beyond_ascii(char *at, const char *end) {
    for (size_t bytes; at < end; at += bytes) {
        bytes = character_bytes(text_between(at, end));
        gunichar character = bytes > 1 ? g_utf8_get_char(at) : 'a';
        if (bytes > 1 && !g_unichar_isalnum(character) && !g_unichar_ismark(character))
            memset(at, ' ', bytes);
    }
}

void text_blank_between_words(GString *out, struct text text) {
    char *copy = buffer_reserve(out, text.length + WORDS_PADDING);
    if (!change_lanes(copy, text, blank_lanes))
        blank_beyond_ascii(copy, copy + text.length);
    buffer_commit(out, copy + text.length);
}

/* The Japanese voicing marks make other letters, so CQL2 recommends keeping them. */
static bool is_accent(gunichar character) {
    return g_unichar_type(character) == G_UNICODE_NON_SPACING_MARK && character != 0x3099 &&
           character != 0x309a;
}

static void append_bare(GString *out, gunichar character) {
    gunichar parts[G_UNICHAR_MAX_DECOMPOSITION_LENGTH];
    size_t count = g_unichar_fully_decompose(character, false, parts, G_N_ELEMENTS(parts));
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!is_accent(parts[i]))
            parts[kept++] = parts[i];
    /* What has no accent stays whole, so that _ still matches it. */
    if (kept == count) {
        g_string_append_unichar(out, character);
        return;
    }
    for (size_t i = 0; i < kept; i++)
        g_string_append_unichar(out, parts[i]);
}

void text_strip_accents(GString *out, struct text text) {
    for (; text.length > 0; text = text_after(text, character_bytes(text))) {
        if (*text.bytes & 0x80)
            append_bare(out, g_utf8_get_char(text.bytes));
        else
            g_string_append_c(out, *text.bytes);
    }
}
