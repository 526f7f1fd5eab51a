/* Reads one file in any format, a block of whole records at a time. Several readers of one file can
 * share a cursor, and so parse its blocks side by side. */
#pragma once

#include "formats/format.h"

/* Where the next block starts. A zeroed cursor is at the start of the file. */
struct file_cursor {
    uint64_t offset, lines;
    uint32_t date_order;      /* Plus one, once a reader has settled it. */
    uint32_t is_in_long_line; /* What is left of it is being skipped. */
};

struct file_reader;

struct file_reader_output {
    void *context;
    void (*emit)(void *context, const struct batch *batch);
    /* `place` names the file and the line. */
    void (*reject)(void *context, enum loss loss, const char *place, const char *cause,
                   struct text record);
};

/* A live pipe does not wait for long on a quote that has not been closed. */
struct file_reader *file_reader_open(const char *path, bool is_live,
                                     const struct read_options *options, unsigned parts,
                                     uint8_t source, struct file_reader_output output,
                                     struct error *error);
void file_reader_close(struct file_reader *reader); /* NULL is allowed. */

enum {
    PIPE_HEAD_BYTES = 64 << 10
};

/* Once a block has been taken: the first whole records, with the header, in at most
 * PIPE_HEAD_BYTES. */
struct text file_reader_head(const struct file_reader *reader);
/* Before the first block: the source is a pipe in mid-flow, which began with this head. */
void file_reader_rejoin(struct file_reader *reader, struct text head);

enum file_outcome {
    FILE_FAILED,
    FILE_BLOCK,
    FILE_WAITING, /* Try again when the descriptor is readable, or after the timeout. */
    FILE_ENDED,
};

/* Takes the block at the cursor and moves the cursor past it. This is the quick part. */
enum file_outcome file_reader_take(struct file_reader *reader, struct file_cursor *cursor,
                                   struct error *error);

/* Parses the block that was taken. Its positions start from `first_position` plus its offset. */
void file_reader_parse(struct file_reader *reader, uint64_t first_position,
                       int64_t default_time_ms);

int file_reader_descriptor(const struct file_reader *reader);
int64_t file_reader_timeout_ms(const struct file_reader *reader); /* Or -1. */
