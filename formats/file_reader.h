/* Reads one file in any format, a block of whole records at a time. Several readers of one file can
 * share a cursor, and so parse its blocks side by side. */
#pragma once

#include "formats/format.h"

enum cursor_state {
    CURSOR_AT_RECORD,
    CURSOR_IN_LONG_RECORD, /* What is left of it is being skipped. */
    CURSOR_PAST_END,
};

/* Where the next block starts. A zeroed cursor is at the start of the file. Stored. */
struct file_cursor {
    uint64_t offset, lines;
    uint32_t date_order; /* Plus one, once a reader has settled it. */
    uint32_t state;
};

struct file_reader;

enum file_nature {
    FILE_STORED,
    FILE_LIVE,    /* It does not wait for long on a quote that has not been closed. */
    FILE_ENDLESS, /* The same, and if it does end, its last line may not be whole. */
};

/* The source becomes the reader's. Errors of the reader other than ERROR_IO do not name it. */
struct file_reader *file_reader_new(struct source *source, enum file_nature nature,
                                    const struct reading *reading);
void file_reader_free(struct file_reader *reader); /* NULL is allowed. */

const struct source *file_reader_source(const struct file_reader *reader);
/* Once it has started. */
const struct format *file_reader_format(const struct file_reader *reader);

enum {
    PIPE_HEAD_BYTES = 64 << 10
};

/* The first whole records, with the header, in at most PIPE_HEAD_BYTES. It may grow until a block
 * has been taken. */
struct text file_reader_head(const struct file_reader *reader);
/* Before the first block: the source is a pipe in mid-flow, which began with this head. */
void file_reader_rejoin(struct file_reader *reader, struct text head);

enum file_outcome {
    FILE_FAILED,
    FILE_BLOCK,
    FILE_WAITING, /* Try again when the descriptor is readable, or after the timeout. */
    FILE_ENDED,
};

/* Reads the head, if it has not yet. FILE_BLOCK means that blocks can be taken. */
enum file_outcome file_reader_start(struct file_reader *reader, struct file_cursor *cursor,
                                    struct error *error);
/* After that: whether other readers may take blocks between this one's. */
bool file_reader_can_share(const struct file_reader *reader);
/* No reader will resume before this offset, so the source may drop what that does not need. */
void file_reader_forget(struct file_reader *reader, uint64_t offset);

/* Takes the block at the cursor and moves the cursor past it. This is the quick part. */
enum file_outcome file_reader_take(struct file_reader *reader, struct file_cursor *cursor,
                                   struct error *error);
uint64_t file_reader_block_offset(const struct file_reader *reader);

/* Parses the block that was taken, and moves the arrival's position on by at most its length. */
void file_reader_parse(struct file_reader *reader, struct arrival *arrival);

int64_t file_reader_timeout_ms(const struct file_reader *reader); /* Or -1. */

/* Whether it has rejected many thousands of records, and either accepted none or rejected more than
 * the input had bytes before it was unpacked. */
bool file_reader_is_hopeless(const struct file_reader *reader, size_t packed_bytes);
