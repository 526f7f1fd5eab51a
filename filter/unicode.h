/* Patterns, letter case, accents and words. All text must be UTF-8. */
#pragma once

#include "core/text.h"

/* % is any run of characters, _ is any one, and a backslash makes the next one plain. At worst it
 * takes a step for each byte of the text and 64 of the pattern. */
bool text_is_like(struct text text, struct text pattern);

/* Appends the text with Unicode's full case folding. */
void text_fold_case(GString *out, struct text text);
void text_lower_case(GString *out, struct text text);
void text_upper_case(GString *out, struct text text);

enum {
    WORDS_PADDING = 32
};

/* Appends the text with spaces in place of all that is not a letter, a digit or a combining mark.
 * WORDS_PADDING bytes past the end are readable. */
void text_blank_between_words(GString *out, struct text text);

/* What is left after that many characters, if anything. */
struct text text_skip_characters(struct text text, size_t count);
size_t text_count_characters(struct text text);
/* As text_trim(), for all of Unicode's spaces. */
struct text text_trim_spaces(struct text text);

/* Appends the text without the marks that its characters decompose into. */
void text_strip_accents(GString *out, struct text text);
