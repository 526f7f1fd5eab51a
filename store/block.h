/* A block: a stretch of one target's reports, or short stretches of several, coded by column.
 * docs/storage.md gives the layout. */
#pragma once

#include "geo/box.h"
#include "store/columns.h"

enum {
    BLOCK_MOST_ROWS = INTEGERS_MOST
};

/* Rows of a batch that belong to one target, in time order. */
struct stretch {
    uint32_t target; /* Its number in the segment. */
    uint32_t first, count;
};

struct block_bounds {
    struct box box; /* Of the points. The world if there are shapes. */
    int64_t first_ms, last_ms;
    bool has_shapes;
};

struct block_bounds block_bounds_of(const struct batch *batch, const struct stretch *stretches,
                                    size_t count);

struct block_writer;

struct block_writer *block_writer_new(void);
void block_writer_free(struct block_writer *writer);

/* Gives the number that a column of the batch has in the segment. */
struct field_numbering {
    void *context;
    uint32_t (*number_of)(void *context, size_t column);
};

/* Appends a block of the stretches, which have at most BLOCK_MOST_ROWS between them. */
void block_write(struct block_writer *writer, const struct batch *batch,
                 const struct stretch *stretches, size_t count, struct field_numbering numbering,
                 GString *out);

/* What the numbers in a segment's blocks stand for. */
struct block_names {
    const void *context;
    size_t target_count, field_count;
    struct text (*id_of)(const void *context, uint32_t target); /* Eight bytes are readable. */
    const char *const *fields;
};

/* A builder that blocks are read into. */
struct block_sink {
    struct builder builder;
    const char *const *wanted_fields; /* Ending with NULL; or NULL for all. */
    size_t text_bytes;                /* That its rows would take if they shared none. */
    const char *const *mapped_fields;
    GArray
        *columns; /* For each of those: 0 if not known yet, 1 if unwanted, or its column plus 2. */
};

void block_sink_init(struct block_sink *sink, unsigned parts, const char *const *wanted_fields);
void block_sink_destroy(struct block_sink *sink);
void block_sink_clear(struct block_sink *sink);

struct block_reader {
    size_t count, stretch_count;
    int64_t targets[INTEGERS_ROOM], lengths[INTEGERS_ROOM]; /* Of each stretch. */

    const struct block_names *names;
    struct column_coder *coder;
    struct text lon_bytes, lat_bytes, time_bytes, rest;
    unsigned decoded_parts;
    int64_t lons_e7[INTEGERS_ROOM], lats_e7[INTEGERS_ROOM], times_ms[INTEGERS_ROOM],
        flags[INTEGERS_ROOM];
};

struct block_reader *block_reader_new(void);
void block_reader_free(struct block_reader *reader); /* NULL is allowed. */

/* These two return false if the block is damaged. Eight bytes after it must be readable. */
bool block_open(struct block_reader *reader, struct text bytes, size_t count,
                const struct block_names *names);
/* Appends rows, decoding only the parts that the sink has. A row's position is its index in the
 * block plus `first_position`. */
bool block_append(struct block_reader *reader, struct row_choice choice, uint64_t first_position,
                  uint8_t source, struct block_sink *sink);

/* As column_add_tags(), with a word for each of the segment's fields, and one for them all. */
bool block_add_tags(struct block_reader *reader, uint64_t *tags, uint64_t *all_tags);

/* Lists the rows of the targets from `first` up to `end`, and returns how many. */
size_t block_rows_of_targets(const struct block_reader *reader, uint32_t first, uint32_t end,
                             uint32_t *rows);
