#include "store/segment_check.h"

#include "io/file.h"

static bool is_referred_to(const struct segment *segment, uint32_t target, uint32_t block,
                           uint32_t *next) {
    uint32_t first = segment->targets[target].first_reference,
             count = segment->targets[target + 1].first_reference - first;
    /* A target's blocks often come in their own order, so the search starts after the last. */
    for (uint32_t i = 0; i < count; i++)
        if (segment->references[first + (next[target] + i) % count] == block) {
            next[target] = (next[target] + i + 1) % count;
            return true;
        }
    return false;
}

static bool check_block(const struct segment *segment, uint32_t block, struct block_reader *reader,
                        struct block_sink *sink, uint32_t *next, struct error *error) {
    block_sink_clear(sink);
    if (!segment_open_block(segment, block, reader, error) ||
        !segment_append(segment, 0, block, reader, (struct row_choice){NULL, reader->count}, 0,
                        sink, error))
        return false;
    struct block_bounds found =
        block_bounds_of(&sink->builder.batch, &(struct stretch){0, 0, (uint32_t)reader->count}, 1);
    struct block_bounds claimed = key_bounds(segment->facts.week, &segment->keys[block]);
    bool agrees = memcmp(&found.box, &claimed.box, sizeof found.box) == 0 &&
                  found.first_ms == claimed.first_ms && found.last_ms == claimed.last_ms &&
                  found.has_shapes == claimed.has_shapes &&
                  found.first_ms >= segment->facts.first_ms &&
                  found.last_ms <= segment->facts.last_ms;
    for (size_t i = 0; i < reader->stretch_count; i++)
        agrees &= is_referred_to(segment, (uint32_t)reader->targets[i], block, next);
    return agrees || segment_blame(segment, "a block does not agree with its keys", error);
}

bool segment_check(const struct segment *segment, uint64_t *tags, struct error *error) {
    struct block_reader *reader = block_reader_new();
    g_autofree uint32_t *next = g_new0(uint32_t, segment->counts.target_count);
    const char *padding = segment->blocks + segment->counts.block_bytes;
    struct block_sink sink;
    uint64_t rows = 0;
    bool is_sound = (load_word(padding) &
                     first_bytes_mask((size_t)((const char *)segment->keys - padding))) == 0 ||
                    segment_blame(segment, "its padding is not zero", error);
    block_sink_init(&sink, PART_REPORT, NULL);
    for (uint32_t block = 0; is_sound && block < segment->counts.key_count;
         rows += segment->keys[block++].rows)
        is_sound = check_block(segment, block, reader, &sink, next, error) &&
                   (!tags || block_add_tags(reader, tags, &tags[segment->counts.field_count]) ||
                    segment_blame(segment, "a block cannot be decoded", error));
    block_sink_destroy(&sink);
    block_reader_free(reader);
    return is_sound && (rows == segment->facts.rows ||
                        segment_blame(segment, "it has the wrong number of reports", error));
}

GString *segment_write_keys(const char *folder, const struct segment *segment,
                            struct error *error) {
    g_autofree uint64_t *tags = g_new0(uint64_t, segment->counts.field_count + 1);
    g_autofree char *name = segment_file_name(segment->facts.name, KEYS_SUFFIX),
                    *path = g_build_filename(folder, name, NULL);
    g_autoptr(GString) keys =
        segment_check(segment, tags, error) ? segment_keys_file(segment, tags) : NULL;
    return keys && file_replace(path, buffer_text(keys), error) ? g_steal_pointer(&keys) : NULL;
}
