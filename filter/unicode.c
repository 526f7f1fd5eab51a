#include "filter/unicode.h"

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

bool text_is_like(struct text text, struct text pattern) {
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
