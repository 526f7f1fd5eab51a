/* A block of history after its number of rows, less one. Its checksum is put right, since no
 * mutation would get past it. What can be read must come back the same once it is written again. */
#include "store/block.h"
#include "tests/fuzz/support.h"

#include <xxhash.h>

static const char *const fields[] = {"a", "b", "c", "d", "e", "f", "g", "h", NULL};
static const char ids[][24] = {"", "a", "12345678", "a longer id than that"};

static struct text id_of(const void *context, uint32_t target) {
    (void)context;
    return text_of(ids[target]);
}

static uint32_t same_number(void *context, size_t column) {
    (void)context;
    return (uint32_t)column;
}

static void start_sink(struct block_sink *sink) {
    block_sink_init(sink, PART_ALL, NULL);
    for (const char *const *name = fields; *name; name++)
        builder_field(&sink->builder, *name);
}

/* From memory that ends where its padding does. */
static bool read_block(struct block_reader *reader, struct text block, size_t count,
                       struct block_sink *sink) {
    static const struct block_names names = {NULL, G_N_ELEMENTS(ids), G_N_ELEMENTS(fields) - 1,
                                             id_of, fields};
    g_autofree char *copy = memcpy(g_malloc0(block.length + 8), block.bytes, block.length);
    uint32_t checksum =
                 (uint32_t)XXH3_64bits(copy + sizeof checksum, block.length - sizeof checksum),
             rows[BLOCK_MOST_ROWS];
    memcpy(copy, &checksum, sizeof checksum);
    return block_open(reader, (struct text){copy, block.length}, count, &names) &&
           block_append(reader, (struct row_choice){NULL, count}, 0, 0, sink) &&
           block_append(reader,
                        (struct row_choice){rows, block_rows_of_targets(reader, 1, 3, rows)}, 0, 0,
                        sink);
}

static void assert_same_rows(const struct batch *a, const struct batch *b, size_t count) {
    g_assert(memcmp(a->points, b->points, count * sizeof *a->points) == 0);
    g_assert(memcmp(a->times_ms, b->times_ms, count * sizeof *a->times_ms) == 0);
    g_assert(memcmp(a->flags, b->flags, count) == 0);
    for (size_t i = 0; i < a->field_count; i++)
        for (size_t row = 0; row < count; row++) {
            struct value first = column_value(a, &a->fields[i], row),
                         second = column_value(b, &b->fields[i], row);
            g_assert(first.tag == second.tag && first.number == second.number);
            g_assert(!tag_is_in_heap(first.tag) || text_equal(first.text, second.text));
        }
}

static void write_and_read_again(struct block_reader *reader, const struct batch *batch,
                                 size_t count) {
    struct block_writer *writer = block_writer_new();
    g_autoptr(GString) out = g_string_new(NULL);
    struct block_sink sink;
    start_sink(&sink);
    block_write(writer, batch, &(struct stretch){0, 0, (uint32_t)count}, 1,
                (struct field_numbering){NULL, same_number}, out);
    g_assert(read_block(reader, buffer_text(out), count, &sink));
    assert_same_rows(batch, &sink.builder.batch, count);
    block_sink_destroy(&sink);
    block_writer_free(writer);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    if (length < sizeof(uint16_t) + sizeof(uint32_t))
        return 0;
    size_t count = 1 + (bytes[0] | (size_t)bytes[1] << 8);
    struct block_reader *reader = block_reader_new();
    struct block_sink sink;
    start_sink(&sink);
    if (read_block(reader, text_after(input_text(bytes, length), sizeof(uint16_t)), count, &sink))
        write_and_read_again(reader, &sink.builder.batch, count);
    block_sink_destroy(&sink);
    block_reader_free(reader);
    return 0;
}
