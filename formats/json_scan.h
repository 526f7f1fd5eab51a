/* Strict JSON values, within one line. The text must end with a line feed that is followed by
 * 16 readable bytes; that sentinel spares every bounds check. */
#pragma once

#include "core/account.h"
#include "formats/number_scan.h"

struct json_scan {
    char *unescaped; /* Where strings with escapes go: room for the whole text and eight more. */
    /* After a failure: */
    enum loss loss;
    const char *problem, *problem_at;
};

/* Records a syntax error and returns NULL. */
const char *json_fail(struct json_scan *scan, const char *at, const char *problem);

static inline const char *json_skip_space(const char *at) {
    while (*at == ' ' || *at == '\t' || *at == '\r')
        at++;
    return at;
}

/* The first quote, backslash, control character or byte past ASCII. */
static inline const char *json_skip_plain_characters(const char *at) {
    for (;; at += 8) {
        uint64_t word = load_word(at);
        uint64_t marks = mark_bytes_equal(word, '"') | mark_bytes_equal(word, '\\') |
                         mark_bytes_below(word, ' ') | (word & EVERY_BYTE(0x80));
        if (marks)
            return at + first_marked_byte(marks);
    }
}

/* Each of these returns the end of what it read, or NULL. Leading space is allowed. */
const char *json_scan_any(struct json_scan *scan, const char *at, struct value *value);
/* A key, its colon and the space after it. */
const char *json_scan_key(struct json_scan *scan, const char *at, struct text *key);

/* A number, or a string of ASCII with no escapes. NULL for anything else, which is no failure. */
__attribute__((always_inline)) static inline const char *
json_scan_plain_value(const char *at, struct value *value) {
    if (*at != '"')
        return number_scan(at, '.', value);
    const char *end = json_skip_plain_characters(at + 1);
    value->tag = VALUE_TEXT;
    value->text = text_between(at + 1, end);
    return G_LIKELY(*end == '"') ? end + 1 : NULL;
}

/* Reads the elements of a valid array, as far as `room` goes. Returns how many it has. */
size_t json_scan_elements(struct json_scan *scan, struct text array, struct value *elements,
                          size_t room);

/* Reads text that is one array, and needs no sentinel. Its elements are put in `room`, with their
 * text. NULL if it is anything else. */
const struct value *json_read_array(struct text text, GString *room, size_t *count);
/* The same for the first member of that name in an object. */
bool json_read_member(struct text text, struct text name, GString *room, struct value *member);

/* Takes the space out of valid JSON, in place, and returns what is left. */
struct text json_compact(char *bytes, size_t length);

/* The tag of the one value that is all of `text`, or VALUE_ABSENT. It needs no sentinel. */
unsigned json_tag_of(struct text text);
