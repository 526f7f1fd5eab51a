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

enum csv_outcome csv_scan_row(struct csv_dialect dialect, struct text text, struct csv_row *row) {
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
