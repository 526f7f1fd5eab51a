#include "core/time.h"
#include "store/block.h"

#include <xxhash.h>

struct block_writer {
    struct column_coder *coder;
    GString *section;
    int64_t lengths[BLOCK_MOST_ROWS], numbers[BLOCK_MOST_ROWS];
    uint8_t tags[BLOCK_MOST_ROWS];
    uint32_t rows[BLOCK_MOST_ROWS]; /* Of the batch, if the block has several stretches. */
};

#define EACH_STRETCH(stretch, stretches, count)                                                    \
    for (const struct stretch *stretch = (stretches); stretch < (stretches) + (count); stretch++)

struct block_bounds block_bounds_of(const struct batch *batch, const struct stretch *stretches,
                                    size_t count) {
    struct box box = {INT32_MAX, INT32_MAX, INT32_MIN, INT32_MIN};
    int64_t first_ms = INT64_MAX, last_ms = INT64_MIN;
    EACH_STRETCH (stretch, stretches, count)
        for (size_t row = stretch->first, end = row + stretch->count; row < end; row++) {
            struct point point = batch->points[row];
            box = (struct box){MIN(box.west_e7, point.lon_e7), MIN(box.south_e7, point.lat_e7),
                               MAX(box.east_e7, point.lon_e7), MAX(box.north_e7, point.lat_e7)};
            first_ms = MIN(first_ms, batch->times_ms[row]);
            last_ms = MAX(last_ms, batch->times_ms[row]);
        }
    bool has_shapes = box.south_e7 == POINT_NONE.lat_e7;
    return (struct block_bounds){has_shapes ? BOX_WORLD : box, first_ms, last_ms, has_shapes};
}

struct block_writer *block_writer_new(void) {
    struct block_writer *writer = g_new(struct block_writer, 1);
    writer->coder = column_coder_new();
    writer->section = g_string_new(NULL);
    return writer;
}

void block_writer_free(struct block_writer *writer) {
    column_coder_free(writer->coder);
    g_string_free(writer->section, TRUE);
    g_free(writer);
}

/* A section has its length in front, so that a reader can pass over it. */
static void end_section(struct block_writer *writer, GString *out) {
    varint_write(out, writer->section->len);
    buffer_append(out, buffer_text(writer->section));
    g_string_truncate(writer->section, 0);
}

/* These two give the block's rows of an array, end to end; in place if it is one stretch. */
static const uint8_t *gather_bytes(struct block_writer *writer, const uint8_t *bytes,
                                   const struct stretch *stretches, size_t rows) {
    if (stretches->count == rows)
        return bytes + stretches->first;
    gather_rows(writer->tags, bytes, 1, writer->rows, rows);
    return writer->tags;
}

/* With `tags`, the words of absent rows are not fetched, and are left as they happen to be. */
static const void *gather_words(struct block_writer *writer, const void *array, const uint8_t *tags,
                                const struct stretch *stretches, size_t rows) {
    const int64_t *words = array;
    if (stretches->count == rows)
        return words + stretches->first;
    for (size_t i = 0; (i = tags ? tags_find_used(tags, i, rows) : i) < rows; i++)
        writer->numbers[i] = words[writer->rows[i]];
    return writer->numbers;
}

static void write_core(struct block_writer *writer, const struct batch *batch,
                       const struct stretch *stretches, struct pieces pieces, size_t rows,
                       GString *out) {
    for (int is_lat = 0; is_lat < 2; is_lat++) {
        int64_t *number = writer->numbers;
        EACH_STRETCH (stretch, stretches, pieces.count) {
            const int32_t *coordinates =
                (is_lat ? &batch->points->lat_e7 : &batch->points->lon_e7) +
                (size_t)2 * stretch->first;
            for (size_t i = 0; i < stretch->count; i++)
                *number++ = coordinates[2 * i];
        }
        integers_write(writer->section, writer->numbers, rows, pieces);
        end_section(writer, out);
    }
    integers_write(writer->section, gather_words(writer, batch->times_ms, NULL, stretches, rows),
                   rows, pieces);
    const uint8_t *flags = gather_bytes(writer, batch->flags, stretches, rows);
    size_t flag_count =
        memcmp(flags, flags + 1, rows - 1) == 0 ? 1 : rows; /* A constant's count is not written. */
    for (size_t row = 0; row < flag_count; row++)
        writer->numbers[row] = flags[row];
    integers_write(writer->section, writer->numbers, flag_count, ONE_PIECE);
    end_section(writer, out);
}

void block_write(struct block_writer *writer, const struct batch *batch,
                 const struct stretch *stretches, size_t count, struct field_numbering numbering,
                 GString *out) {
    struct pieces pieces = {count, writer->lengths};
    size_t start = out->len, rows = 0;
    g_string_set_size(out, start + sizeof(uint32_t));
    for (size_t i = 0; i < count; i++) {
        writer->numbers[i] = stretches[i].target;
        for (uint32_t row = 0; count > 1 && row < stretches[i].count; row++)
            writer->rows[rows + row] = stretches[i].first + row;
        rows += (size_t)(writer->lengths[i] = stretches[i].count);
    }
    varint_write(out, count == 1 ? (uint64_t)stretches->target << 1 : count << 1 | 1);
    if (count > 1) {
        integers_write(out, writer->numbers, count, ONE_PIECE);
        integers_write(out, writer->lengths, count, ONE_PIECE);
    }
    write_core(writer, batch, stretches, pieces, rows, out);
    for (size_t column = 0; column < batch->field_count; column++) {
        const uint8_t *tags = gather_bytes(writer, batch->fields[column].tags, stretches, rows);
        if (!column_is_used(&(struct column){.tags = (uint8_t *)tags}, rows))
            continue;
        column_write(writer->coder, writer->section, tags,
                     gather_words(writer, batch->fields[column].cells, tags, stretches, rows), rows,
                     batch->heap, pieces);
        varint_write(out, numbering.number_of(numbering.context, column));
        end_section(writer, out);
    }
    uint32_t checksum = (uint32_t)XXH3_64bits(out->str + start + sizeof checksum,
                                              out->len - start - sizeof checksum);
    memcpy(out->str + start, &checksum, sizeof checksum);
}
