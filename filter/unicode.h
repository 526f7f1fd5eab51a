/* LIKE, CASEI and ACCENTI. All text must be UTF-8. */
#pragma once

#include "core/text.h"

/* % is any run of characters, _ is any one, and a backslash makes the next one plain. At worst it
 * takes the product of the two lengths. */
bool text_is_like(struct text text, struct text pattern);

/* Appends the text with Unicode's full case folding. */
void text_fold_case(GString *out, struct text text);
/* Appends the text without the marks that its characters decompose into. */
void text_strip_accents(GString *out, struct text text);
