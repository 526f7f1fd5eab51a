/* Cuts CSV into rows and cells. The text must end with a line feed that is followed by 32
 * readable bytes. */
#pragma once

#include "core/text.h"

struct csv_dialect {
    char delimiter;
    bool skips_space; /* Spaces after a delimiter are padding. */
};

/* The next delimiter or line feed. */
static inline const char *csv_find_cell_end(const char *at, char delimiter) {
    for (;; at += 8) {
        uint64_t word = load_word(at);
        uint64_t marks = mark_bytes_equal(word, delimiter) | mark_bytes_equal(word, '\n');
        if (marks)
            return at + first_marked_byte(marks);
    }
}

enum csv_outcome {
    CSV_ROW,
    CSV_BAD_QUOTE,  /* The row is its first line, and has no cells. */
    CSV_OPEN_QUOTE, /* The same, but the quote might close after the end of the text. */
};

struct csv_row {
    struct text *cells; /* The caller's, with room for `room`; further cells are only counted. */
    size_t room;
    size_t expected; /* A row may span lines only if it then has this many cells; 0 for any. */
    size_t unwanted; /* Of a row of the expected width, so many last cells may be left unset, if the
                        first is not blank. */
    char *unquoted;  /* Room for the whole text and 24 more. */
    size_t count;    /* Without empty cells past `expected`. */
    const char *end; /* After the row's line feed. */
};

/* Cuts the line at `at` at every delimiter, into `row->cells`. Quotes are like any other byte. A
 * line that nearly fills the room, which must be over 34, gets no cells. */
void csv_split_line(char delimiter, const char *at, struct csv_row *row);

/* The first quote from `at` that might open a cell of several lines, or NULL. `at` starts a line.
 */
const char *csv_find_doubtful_quote(char delimiter, const char *at, const char *end);

/* Reads the row at the start of `text`. A stray quote costs its own line and no other. */
enum csv_outcome csv_scan_row(struct csv_dialect dialect, struct text text, struct csv_row *row);
