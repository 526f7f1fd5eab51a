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

void text_fold_case(GString *out, struct text text) {
    while (text.length > 0) {
        size_t length = 0;
        while (length < text.length && (text.bytes[length] & 0x80))
            length++;
        if (length == 0) {
            g_string_append_c(out, g_ascii_tolower(*text.bytes));
        } else {
            g_autofree char *folded = g_utf8_casefold(text.bytes, (gssize)length);
            g_string_append(out, folded);
        }
        text = text_after(text, MAX(length, 1));
    }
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
