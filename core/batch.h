/* The record model: everything that flows is a batch of columns. A batch is a view; the memory
 * belongs to a builder or to a message. */
#pragma once

#include "core/point.h"
#include "core/value.h"

enum {
    BATCH_ROWS = 4096,          /* What producers aim for. Consumers take any size. */
    BATCH_TEXT_BYTES = 1 << 20, /* The same for its heap. */
    BATCH_MANY_FIELDS = 128,
};

/* Every row has a cell for every field, and with many fields most are often absent. Fewer rows then
 * have fewer fields between them, so producers aim for only so many. */
static inline size_t batch_rows_for(size_t field_count) {
    return field_count <= BATCH_MANY_FIELDS ? BATCH_ROWS : MAX((32 << 10) / field_count, 32);
}

/* A GeoJSON geometry, as JSON. A point has it only if it says more than the row's point does. */
#define GEOMETRY_FIELD "geom"

/* A batch holds only the parts that some bolt downstream needs. Pointers of the others are NULL. */
enum batch_part {
    PART_POINT = 1,  /* points */
    PART_TRACK = 2,  /* ids, times_ms, flags */
    PART_FIELDS = 4, /* fields */
    PART_ORDER = 8,  /* positions, sources */
    PART_REPORT = PART_POINT | PART_TRACK | PART_FIELDS,
    PART_ALL = PART_REPORT | PART_ORDER,
    PART_WEIGHT = 16, /* weights; only in summaries, for a bolt that welcomes them */
};

enum report_flag {
    REPORT_END = 1,       /* The target leaves the map. */
    REPORT_MISDATED = 2,  /* Dated so far ahead that its time must not be trusted. */
    REPORT_UNTIMED = 32,  /* Its time, if any, is that of its arrival. */
    REPORT_AIRCRAFT = 64, /* It came in a format for aircraft, which report often. */
};

/* Each row has its own tag, so a field may change type at any row and lose nothing. A cell holds
 * a number, short text, or the offset (low half) and length of bytes in the batch's heap. */
struct column {
    const char *name;
    uint8_t *tags;
    uint64_t *cells;
};

struct batch {
    size_t count;
    unsigned parts;
    struct point *points; /* POINT_NONE for a shape, which has a GEOMETRY_FIELD. */
    struct column ids;    /* Text, or absent for a point that belongs to no target. */
    int64_t *times_ms;    /* TIME_NONE for an untimed report. */
    uint64_t *positions;  /* Grows through a source. Of equal times, (source, position) decides. */
    uint8_t *sources;     /* The spout's index in the topology. */
    uint8_t *flags;
    uint64_t *weights; /* How many records each row stands for. */
    size_t field_count;
    struct column *fields;
    struct text heap;
};

static inline bool tag_is_in_heap(unsigned tag) {
    return tag >= VALUE_TEXT && tag <= VALUE_JSON;
}

static inline bool tag_is_short_text(unsigned tag) {
    return tag - VALUE_SHORT_TEXT <= SHORT_TEXT_BYTES;
}

static inline struct text heap_text(const struct batch *batch, uint64_t cell) {
    return (struct text){batch->heap.bytes + (uint32_t)cell, cell >> 32};
}

/* The value's text lives as long as the batch. */
static inline struct value column_value(const struct batch *batch, const struct column *column,
                                        size_t row) {
    unsigned tag = column->tags[row];
    if (tag_is_short_text(tag))
        return value_text((struct text){(const char *)&column->cells[row], tag - VALUE_SHORT_TEXT});
    if (tag_is_in_heap(tag))
        return (struct value){.tag = tag, .text = heap_text(batch, column->cells[row])};
    return (struct value){.tag = tag, .number = (int64_t)column->cells[row]};
}

/* How many records its rows stand for. */
uint64_t batch_weight(const struct batch *batch);

/* The bytes that a row's fields have in the heap. */
size_t batch_row_text_bytes(const struct batch *batch, size_t row);

/* How many of `count` rows to pass on at once, by their number and their text: one at least, if
 * there are any. They are those listed in `rows`, or if that is NULL the run from `first`. */
size_t batch_count_portion(const struct batch *batch, const uint32_t *rows, size_t first,
                           size_t count);

/* The field of that name, or NULL. */
const struct column *batch_field(const struct batch *batch, const char *name);
/* For looking up many: a new table of its columns, by name. */
GHashTable *batch_index_fields(const struct batch *batch);

/* Copies the listed rows of an array of bytes or of 8-byte words, or with no list the first. */
static inline void gather_rows(void *restrict to, const void *restrict from, size_t row_bytes,
                               const uint32_t *rows, size_t count) {
    if (!rows)
        memcpy(to, from, count * row_bytes);
    else if (row_bytes == 1)
        for (size_t i = 0; i < count; i++)
            ((uint8_t *)to)[i] = ((const uint8_t *)from)[rows[i]];
    else
        for (size_t i = 0; i < count; i++)
            memcpy((char *)to + 8 * i, (const char *)from + (size_t)8 * rows[i], 8);
}

/* The first row from `row` on that has the field, or else `count`. */
static inline size_t tags_find_used(const uint8_t *tags, size_t row, size_t count) {
    if (row < count && tags[row] != VALUE_ABSENT)
        return row;
    for (; row + 8 <= count; row += 8)
        if (load_word(tags + row) != EVERY_BYTE(VALUE_ABSENT))
            return row + first_marked_byte(load_word(tags + row));
    while (row < count && tags[row] == VALUE_ABSENT)
        row++;
    return row;
}

/* Lists the rows that have the field, and returns how many. It gives up once there are more than
 * `most`, and returns `most + 1`. */
size_t tags_list_used(const uint8_t *tags, size_t count, uint32_t *rows, size_t most);

/* Whether any of the first `count` rows has the field. */
bool column_is_used(const struct column *column, size_t count);

/* The fixed-width arrays of a batch other than its ids and fields, for code that treats them all
 * alike. Their order is that of the packed format. */
struct batch_array {
    enum batch_part part;
    size_t pointer_offset, row_bytes;
};
enum {
    BATCH_ARRAY_COUNT = 6
};
extern const struct batch_array batch_arrays[BATCH_ARRAY_COUNT];

void *batch_array_get(const struct batch *batch, const struct batch_array *array);
void batch_array_set(struct batch *batch, const struct batch_array *array, void *rows);

/* Whether a name belongs to a core field or the geometry, and so to no other field of a report. */
bool name_is_reserved(const char *name);
