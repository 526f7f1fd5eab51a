#include "core/time.h"
#include "store/block.h"

#include <xxhash.h>

enum {
    COLUMN_UNKNOWN,
    COLUMN_UNWANTED,
    FIRST_COLUMN,
};

void block_sink_init(struct block_sink *sink, unsigned parts, const char *const *wanted_fields) {
    *sink = (struct block_sink){.wanted_fields = wanted_fields,
                                .columns = g_array_new(FALSE, TRUE, sizeof(uint32_t))};
    builder_init(&sink->builder, parts, 1);
}

void block_sink_destroy(struct block_sink *sink) {
    builder_destroy(&sink->builder);
    g_array_unref(sink->columns);
}

void block_sink_clear(struct block_sink *sink) {
    size_t field_count = sink->builder.batch.field_count;
    builder_recycle(&sink->builder);
    sink->text_bytes = 0;
    if (sink->builder.batch.field_count != field_count)
        sink->mapped_fields = NULL;
}

struct block_reader *block_reader_new(void) {
    struct block_reader *reader = g_new(struct block_reader, 1);
    reader->coder = column_coder_new();
    return reader;
}

void block_reader_free(struct block_reader *reader) {
    if (reader)
        column_coder_free(reader->coder);
    g_free(reader);
}

static bool take_section(struct text *bytes, struct text *section) {
    uint64_t length;
    if (!varint_read(bytes, &length) || length > bytes->length)
        return false;
    *section = (struct text){bytes->bytes, length};
    *bytes = text_after(*bytes, length);
    return true;
}

static bool read_stretches(struct block_reader *reader, struct text *bytes) {
    uint64_t first, rows = 0;
    if (!varint_read(bytes, &first))
        return false;
    size_t count = reader->stretch_count = first & 1 ? first >> 1 : 1;
    reader->targets[0] = (int64_t)(first >> 1);
    reader->lengths[0] = (int64_t)reader->count;
    if ((first & 1) &&
        (count - 1 >= reader->count || !integers_read(bytes, reader->targets, count, ONE_PIECE) ||
         !integers_read(bytes, reader->lengths, count, ONE_PIECE)))
        return false;
    for (size_t i = 0; i < count; rows += (uint64_t)reader->lengths[i++])
        if ((uint64_t)reader->targets[i] >= reader->names->target_count ||
            (uint64_t)reader->lengths[i] - 1 >= reader->count)
            return false;
    return rows == reader->count;
}

bool block_open(struct block_reader *reader, struct text bytes, size_t count,
                const struct block_names *names) {
    uint32_t checksum;
    if (bytes.length < sizeof checksum || count - 1 >= BLOCK_MOST_ROWS)
        return false;
    memcpy(&checksum, bytes.bytes, sizeof checksum);
    reader->rest = text_after(bytes, sizeof checksum);
    reader->count = count;
    reader->names = names;
    reader->decoded_parts = 0;
    return checksum == (uint32_t)XXH3_64bits(reader->rest.bytes, reader->rest.length) &&
           read_stretches(reader, &reader->rest) &&
           take_section(&reader->rest, &reader->lon_bytes) &&
           take_section(&reader->rest, &reader->lat_bytes) &&
           take_section(&reader->rest, &reader->time_bytes);
}

static struct pieces pieces_of(const struct block_reader *reader) {
    return (struct pieces){reader->stretch_count, reader->lengths};
}

static bool decode_core(struct block_reader *reader, unsigned parts) {
    parts &= ~reader->decoded_parts;
    reader->decoded_parts |= parts;
    return (!(parts & PART_POINT) ||
            (integers_read(&reader->lon_bytes, reader->lons_e7, reader->count, pieces_of(reader)) &&
             integers_read(&reader->lat_bytes, reader->lats_e7, reader->count,
                           pieces_of(reader)))) &&
           (!(parts & PART_TRACK) ||
            (integers_read(&reader->time_bytes, reader->times_ms, reader->count,
                           pieces_of(reader)) &&
             integers_read(&reader->time_bytes, reader->flags, reader->count, ONE_PIECE)));
}

/* Both loops are written out by the compiler, so that the one with no list is vectorised. */
#define EACH_CHOSEN(i, row, choice, statement)                                                     \
    do {                                                                                           \
        for (size_t i = 0, row = 0; !(choice).rows && i < (choice).count; row = ++i)               \
            statement;                                                                             \
        for (size_t i = 0, row;                                                                    \
             (choice).rows && i < (choice).count && (row = (choice).rows[i], true); i++)           \
            statement;                                                                             \
    } while (false)

WIDE_LOOP static void append_core(const struct block_reader *restrict reader,
                                  struct row_choice choice, uint64_t first_position,
                                  const struct batch *batch) {
    if (batch->parts & PART_POINT) {
        struct point *restrict points = batch->points + batch->count;
        EACH_CHOSEN(i, row, choice,
                    (points[i] = (struct point){(int32_t)reader->lons_e7[row],
                                                (int32_t)reader->lats_e7[row]}));
    }
    if (batch->parts & PART_TRACK) {
        int64_t *restrict times_ms = batch->times_ms + batch->count;
        uint8_t *restrict flags = batch->flags + batch->count;
        EACH_CHOSEN(i, row, choice,
                    (times_ms[i] = reader->times_ms[row], flags[i] = (uint8_t)reader->flags[row]));
    }
    if (batch->parts & PART_ORDER) {
        uint64_t *restrict positions = batch->positions + batch->count;
        EACH_CHOSEN(i, row, choice, positions[i] = first_position + row);
    }
}

static struct text id_of_stretch(const struct block_reader *reader, size_t stretch) {
    return reader->names->id_of(reader->names->context, (uint32_t)reader->targets[stretch]);
}

static void append_ids(const struct block_reader *reader, struct row_choice choice,
                       struct block_sink *sink) {
    struct builder *builder = &sink->builder;
    struct column *ids = &builder->batch.ids;
    size_t first = builder->batch.count, end_row = 0, next = 0;
    /* Neighbours in a shared block are far apart in the order of ids. */
    for (size_t stretch = 0; !choice.rows && stretch < reader->stretch_count; stretch++)
        __builtin_prefetch(id_of_stretch(reader, stretch).bytes);
    for (size_t stretch = 0; next < choice.count; stretch++) {
        size_t start = next;
        end_row += (size_t)reader->lengths[stretch];
        if (!choice.rows || stretch + 1 == reader->stretch_count)
            next = MIN(end_row, choice.count);
        while (next < choice.count && choice.rows && choice.rows[next] < end_row)
            next++;
        if (next == start)
            continue;
        struct value id = value_text(id_of_stretch(reader, stretch));
        id.tag = id.text.length > 0 ? VALUE_TEXT : VALUE_ABSENT;
        builder->batch.count = first + start;
        builder_set(builder, ids, &id);
        if (next == start + 1)
            continue;
        uint64_t cell = ids->cells[first + start], *restrict cells = ids->cells + first;
        memset(ids->tags + first + start, ids->tags[first + start], next - start);
        for (size_t i = start; i < next; i++)
            cells[i] = cell;
    }
    builder->batch.count = first;
}

static struct column *column_for(struct block_sink *sink, const struct block_names *names,
                                 size_t field) {
    if (sink->mapped_fields != names->fields)
        g_array_set_size(g_array_set_size(sink->columns, 0), (guint)names->field_count);
    sink->mapped_fields = names->fields;
    uint32_t *column = &g_array_index(sink->columns, uint32_t, field);
    if (*column == COLUMN_UNKNOWN)
        *column =
            sink->wanted_fields && !g_strv_contains(sink->wanted_fields, names->fields[field])
                ? COLUMN_UNWANTED
                : FIRST_COLUMN + (uint32_t)builder_field(&sink->builder, names->fields[field]);
    return *column == COLUMN_UNWANTED ? NULL : &sink->builder.batch.fields[*column - FIRST_COLUMN];
}

static bool take_field(const struct block_reader *reader, struct text *rest, uint64_t *field,
                       struct text *section) {
    return varint_read(rest, field) && *field < reader->names->field_count &&
           take_section(rest, section);
}

bool block_add_tags(struct block_reader *reader, uint64_t *tags, uint64_t *all_tags) {
    for (struct text rest = reader->rest, section; rest.length > 0;) {
        uint64_t field, own = 0;
        if (!take_field(reader, &rest, &field, &section) ||
            !column_add_tags(reader->coder, section, reader->count, &own))
            return false;
        tags[field] |= own;
        *all_tags |= own;
    }
    return true;
}

static bool append_fields(struct block_reader *reader, struct row_choice choice,
                          struct block_sink *sink) {
    for (struct text rest = reader->rest, section; rest.length > 0;) {
        uint64_t field;
        if (!take_field(reader, &rest, &field, &section))
            return false;
        struct column *column = column_for(sink, reader->names, field);
        if (column && !column_read(reader->coder, section, reader->count, pieces_of(reader), choice,
                                   &sink->builder, column, &sink->text_bytes))
            return false;
    }
    return true;
}

bool block_append(struct block_reader *reader, struct row_choice choice, uint64_t first_position,
                  uint8_t source, struct block_sink *sink) {
    struct batch *batch = &sink->builder.batch;
    if (choice.count == 0)
        return true;
    if (!decode_core(reader, batch->parts))
        return false;
    builder_make_room(&sink->builder, choice.count);
    append_core(reader, choice, first_position, batch);
    if (batch->parts & PART_TRACK)
        append_ids(reader, choice, sink);
    if (batch->parts & PART_ORDER)
        memset(batch->sources + batch->count, source, choice.count);
    bool is_whole = !(batch->parts & PART_FIELDS) || append_fields(reader, choice, sink);
    batch->count += choice.count;
    return is_whole;
}

size_t block_rows_of_targets(const struct block_reader *reader, uint32_t first, uint32_t end,
                             uint32_t *rows) {
    size_t count = 0;
    for (uint32_t stretch = 0, row = 0; stretch < reader->stretch_count;
         row += (uint32_t)reader->lengths[stretch++])
        if (reader->targets[stretch] >= first && reader->targets[stretch] < end)
            for (uint32_t i = 0; i < reader->lengths[stretch]; i++)
                rows[count++] = row + i;
    return count;
}
