/* An input format: one reader that serves files, pipes and queue entries alike. */
#pragma once

#include "formats/intake.h"
#include "io/source.h"

enum {
    READER_PADDING = SOURCE_PADDING - 1 /* Readable bytes that follow whatever a reader is given. */
};

enum framing {
    /* Records are lines. The bytes given to open() and read() end with a line feed. */
    FRAMING_LINES,
    /* Text that one reader must have from the start. read() gets just what frame() last cut. */
    FRAMING_DOCUMENT,
    /* Blocks start aligned to 8. */
    FRAMING_BINARY,
};

struct format {
    const char *name;
    const char *const *extensions;
    enum framing framing;
    bool recalls;   /* Records build on earlier ones, so one reader must have them all, in order. */
    bool builds_up; /* Binary, but one reader must have it from the start, like a document. */
    bool hides_cuts; /* A line that was cut short may pass for a whole one. */
    size_t record_limit_bytes;

    /* Whether the start of an input is unmistakably in this format. May be NULL. */
    bool (*recognise)(struct text head);

    /* Makes a reader that hands its records to `intake`, which serves no other reader. `head` is
     * the start of the input, of which the first `header_bytes` are no records. */
    void *(*open)(struct intake *intake, struct text head, size_t *header_bytes,
                  struct error *error);
    /* How many of the bytes, which start at a record, are whole records. Unless `is_last`, more may
     * follow. It is much quicker than read(), so that tasks can cut an input into blocks in turn.
     */
    size_t (*frame)(void *reader, struct text bytes, bool is_last);

    void (*read)(void *reader, struct text block);
    /* Optional. A document has ended at `end`, and another may follow. */
    void (*finish)(void *reader, struct text end);
    /* Optional, in its place if the input breaks off: gives what it has been holding back. */
    void (*salvage)(void *reader, struct text end);
    /* Binary formats: where a record first seems to start, or the length if nowhere. */
    size_t (*find_record)(struct text bytes);
    void (*close)(void *reader);
};

#define FORMAT(name) extern const struct format name;
#include "formats/formats.inc"
#undef FORMAT

/* They end with NULL. */
const char *const *format_names(void);
/* An option parser: a format's name into a const struct format *. */
bool format_parse(const char *text, void *format, struct error *error);

/* As the options say, else by content, else by the file's name, else `otherwise`. */
const struct format *format_choose(const struct read_options *options, struct text head,
                                   const char *file_name, const struct format *otherwise);

/* Whether any of the first lines, comments aside, fits. A feed may start in mid-line. */
bool format_find_line(struct text head, bool (*fits)(struct text line));

/* A frame() for formats with a record on each line. */
size_t frame_lines(void *reader, struct text bytes, bool is_last);

/* The length of a UTF-8 byte order mark at the start, if there is one. */
static inline size_t byte_order_mark_bytes(struct text text) {
    return text_starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
}
