#include "formats/csv_scan.h"

#include "core/limits.h"

/* Copies a quoted cell's text to `*out`. Returns the place after its closing quote, or NULL. */
static const char *unquote(const char *quote, const char *limit, char **out) {
    for (const char *at = quote + 1;; at = quote + 2) {
        if (!(quote = memchr(at, '"', (size_t)(limit - at))))
            return NULL;
        *out = mempcpy(*out, at, (size_t)(quote - at));
        *(*out)++ = quote[1] == '"' ? '"' : '\0';
        if (quote[1] != '"')
            return quote + 1;
    }
}

static enum csv_outcome scan_cells(struct csv_dialect dialect, struct text text, bool spans_lines,
                                   struct csv_row *row) {
    const char *at = text.bytes;
    char *out = row->unquoted;
    row->count = 0;
    for (size_t index = 0;; index++, at++) {
        struct text cell;
        while (dialect.skips_space && *at == ' ')
            at++;
        if (*at == '"') {
            const char *start = out;
            if (!(at = unquote(at, text_end(text), &out)))
                return CSV_OPEN_QUOTE;
            cell = text_between(start, out - 1);
            while (*at == ' ' || *at == '\r')
                at++;
            if (*at != dialect.delimiter && *at != '\n')
                return CSV_BAD_QUOTE;
        } else {
            cell = text_between(at, csv_find_cell_end(at, dialect.delimiter));
            at = text_end(cell);
            while (*at == '\n' && cell.length > 0 && cell.bytes[cell.length - 1] == '\r')
                cell.length--;
        }
        if (index < row->room)
            row->cells[index] = cell;
        if (index < row->expected || cell.length > 0)
            row->count = index + 1;
        /* Going on would make each such line cost as much as all that it swallows. */
        if (spans_lines && row->expected > 0 && row->count > row->expected)
            return CSV_BAD_QUOTE;
        if (*at == '\n') {
            row->end = at + 1;
            return CSV_ROW;
        }
    }
}

/* The quote that closes a cell, if the cell is on one line and has no other quote in it. */
static inline const char *find_plain_quote(const char *opening, char delimiter) {
    for (const char *at = opening + 1;; at += 32) {
        uint32_t marks = mark_32_bytes(at, '"', 0) | mark_32_bytes(at, '\n', 0);
        if (!marks)
            continue;
        at += __builtin_ctz(marks);
        return *at == '"' && (at[1] == delimiter || at[1 + (at[1] == '\r')] == '\n') ? at : NULL;
    }
}

/* Nearly every row, 32 bytes at a time and with no copying. False if it is not that plain. */
__attribute__((always_inline)) static inline bool
split_plainly(char delimiter, char quote, const char *start, size_t wanted, struct csv_row *row) {
    struct text *cell = row->cells, *last_safe = cell + row->room - 34,
                *last_wanted = cell + wanted;
    for (const char *at = start; cell < last_safe;) {
        uint32_t stops = mark_32_bytes(at, '\n', 0) | mark_32_bytes(at, quote, 0);
        uint32_t ends = mark_32_bytes(at, delimiter, 0) & (stops - 1) & ~stops;
        for (; ends && cell < last_wanted; ends &= ends - 1) {
            *cell++ = text_between(start, at + __builtin_ctz(ends));
            start = at + __builtin_ctz(ends) + 1;
        }
        cell += __builtin_popcount(ends);
        start = ends ? at + 32 - __builtin_clz(ends) : start;
        at += stops ? __builtin_ctz(stops) : 32;
        if (!stops)
            continue;
        if (*at == '\n') {
            *cell = text_between(start, at);
            while (cell->length > 0 && cell->bytes[cell->length - 1] == '\r')
                cell->length--;
        } else if (at == start && (at = find_plain_quote(at, delimiter))) {
            *cell = text_between(start + 1, at);
            at += 1 + (at[1] == '\r');
        } else {
            return false;
        }
        cell++;
        start = at + 1;
        if (*at++ == '\n') {
            row->end = at;
            row->count = (size_t)(cell - row->cells);
            return true;
        }
    }
    return false;
}

WIDE_LOOP void csv_split_line(char delimiter, const char *at, struct csv_row *row) {
    if (split_plainly(delimiter, '\n', at, row->room, row))
        return;
    row->count = 0;
    row->end = (const char *)rawmemchr(at, '\n') + 1;
}

static enum csv_outcome scan_carefully(struct csv_dialect dialect, struct text text,
                                       struct csv_row *row) {
    const char *line_end = (const char *)memchr(text.bytes, '\n', text.length) + 1;
    enum csv_outcome outcome = scan_cells(dialect, text_between(text.bytes, line_end), false, row);
    if (outcome == CSV_OPEN_QUOTE) {
        /* Short of the record limit, so that a block can always be cut. */
        size_t reach = MIN(text.length, LIMIT_RECORD_BYTES / 8);
        const char *last = memrchr(text.bytes, '\n', reach);
        outcome =
            last ? scan_cells(dialect, text_between(text.bytes, last + 1), true, row) : outcome;
        if ((outcome == CSV_ROW && row->count < row->expected) ||
            (outcome == CSV_OPEN_QUOTE && reach < text.length))
            outcome = CSV_BAD_QUOTE;
    }
    if (outcome != CSV_ROW) {
        row->count = 0;
        row->end = line_end;
    }
    return outcome;
}

WIDE_LOOP static bool split_row(char delimiter, const char *start, struct csv_row *row) {
    if (!split_plainly(delimiter, '"', start,
                       row->unwanted ? row->expected - row->unwanted : row->room, row))
        return false;
    return !row->unwanted ||
           (row->count == row->expected && row->cells[0].length > 0 &&
            *row->cells[0].bytes > ' ') ||
           split_plainly(delimiter, '"', start, row->room, row);
}

enum csv_outcome csv_scan_row(struct csv_dialect dialect, struct text text, struct csv_row *row) {
    if (dialect.skips_space || !split_row(dialect.delimiter, text.bytes, row))
        return scan_carefully(dialect, text, row);
    while (row->count > row->expected && row->cells[row->count - 1].length == 0)
        row->count--;
    return CSV_ROW;
}

const char *csv_find_doubtful_quote(char delimiter, const char *at, const char *end) {
    for (const char *start = at, *quote; (quote = memchr(at, '"', (size_t)(end - at))); at++)
        if ((quote > start && quote[-1] != delimiter && quote[-1] != '\n') ||
            !(at = find_plain_quote(quote, delimiter)))
            return quote;
    return NULL;
}
