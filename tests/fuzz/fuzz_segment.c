/* A segment of history, with its checksums put right, since no mutation would get past them. Its
 * keys are searched in both orders, and its blocks are read. */
#include "store/candidates.h"
#include "tests/fuzz/support.h"

#include <xxhash.h>

/* The blocks' checksums come first, and the keys say where the blocks are. */
static uint64_t mend_checksums(char *bytes, size_t length) {
    struct segment_footer footer;
    memcpy(&footer, bytes + length - sizeof footer, sizeof footer);
    size_t index = MIN(whole_words(footer.block_bytes), length), end = footer.block_bytes;
    for (size_t i = MIN(footer.key_count, (length - index) / sizeof(struct block_key)); i-- > 0;) {
        struct block_key key;
        uint32_t checksum;
        memcpy(&key, bytes + index + i * sizeof key, sizeof key);
        if (key.offset + sizeof checksum > end)
            break;
        checksum = (uint32_t)XXH3_64bits(bytes + key.offset + sizeof checksum,
                                         end - key.offset - sizeof checksum);
        memcpy(bytes + key.offset, &checksum, sizeof checksum);
        end = key.offset;
    }
    return XXH3_64bits(bytes + index, length - index);
}

static void read_blocks(const struct segment *segment) {
    struct block_reader *reader = block_reader_new();
    struct block_sink sink;
    struct error error;
    block_sink_init(&sink, PART_ALL, NULL);
    for (uint32_t block = 0; block < segment->counts.key_count; block++) {
        block_sink_clear(&sink);
        bool is_read = segment_open_block(segment, block, reader, &error) &&
                       segment_append(segment, 0, block, reader,
                                      (struct row_choice){NULL, reader->count}, 0, &sink, &error);
        g_assert(is_read ? sink.builder.batch.count == segment->keys[block].rows
                         : strstr(error.message, segment->path) != NULL);
    }
    block_sink_destroy(&sink);
    block_reader_free(reader);
}

static void search_keys(struct segment *segment) {
    struct error error;
    struct filter *filter = filter_parse(
        text_of("BBOX(geom, 8, -10, -170, 47) AND t AFTER 1970-01-01T00:00:02Z"), &error);
    struct search_bounds bounds = search_bounds_of(filter);
    g_autoptr(GString) ranges = g_string_new(NULL);
    g_autoptr(GPtrArray) segments = g_ptr_array_new();
    g_autoptr(GArray) by_place = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(GArray) by_id = g_array_new(FALSE, FALSE, sizeof(struct target_block));
    struct search_cost cost = {.range_text = ranges};
    g_ptr_array_add(segments, segment);
    find_blocks_by_place(&bounds, segment, by_place, &cost);
    struct id_walk *walk = id_walk_new(&(struct history_view){.segments = segments},
                                       (const char *[]){"b", NULL}, (struct segment_test){0});
    id_walk_next(walk, &bounds, by_id, &cost);
    id_walk_free(walk);
    for (guint i = 0; i < by_place->len; i++)
        g_assert(g_array_index(by_place, uint32_t, i) < segment->counts.key_count);
    for (guint i = 0; i < by_id->len; i++)
        g_assert(g_array_index(by_id, struct target_block, i).block < segment->counts.key_count);
    filter_free(filter);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    if (length < sizeof(struct segment_footer))
        return 0;
    g_autofree char *copy = g_memdup2(bytes, length), *path = segment_path(scratch_folder(), 0);
    struct segment_facts facts = {
        .bytes = length, .index_checksum = mend_checksums(copy, length), .box = BOX_WORLD};
    struct error error;
    write_scratch_file(path, (struct text){copy, length});
    struct segment *segment = segment_open(scratch_folder(), &facts, &error);
    if (!segment) {
        g_assert(error.kind == ERROR_INPUT);
        return 0;
    }
    read_blocks(segment);
    search_keys(segment);
    segment_release(segment);
    return 0;
}
