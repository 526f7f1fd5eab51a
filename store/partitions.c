#include "store/partitions.h"

#include "core/builder.h"
#include "core/hash.h"
#include "store/spool.h"

enum {
    MEMORY_BYTES = 64 << 10
};

struct stretch {
    uint64_t offset, bytes;
};

struct partition {
    GArray *stretches; /* Of its batches in the spool. */
    guint next;
};

struct partitions {
    unsigned depth;
    struct spool *spool;
    struct spool_reader reader;
    struct builder share;
    struct partition each[PARTITION_COUNT];
};

struct partitions *partitions_new(unsigned parts, unsigned depth) {
    struct partitions *partitions = g_new(struct partitions, 1);
    *partitions = (struct partitions){depth, spool_new_within(MEMORY_BYTES)};
    builder_init(&partitions->share, parts, BATCH_ROWS / PARTITION_COUNT);
    for (size_t i = 0; i < PARTITION_COUNT; i++)
        partitions->each[i].stretches = g_array_new(FALSE, FALSE, sizeof(struct stretch));
    return partitions;
}

void partitions_free(struct partitions *partitions) {
    if (!partitions)
        return;
    for (size_t i = 0; i < PARTITION_COUNT; i++)
        g_array_unref(partitions->each[i].stretches);
    builder_destroy(&partitions->share);
    spool_reader_destroy(&partitions->reader);
    spool_free(partitions->spool);
    g_free(partitions);
}

bool partitions_add(struct partitions *partitions, const struct batch *batch,
                    const char *const *keys, struct error *error) {
    size_t count = batch->count, counts[PARTITION_COUNT] = {0};
    g_autofree uint64_t *hashes = g_new(uint64_t, count);
    g_autofree uint32_t *rows = g_new(uint32_t, count * PARTITION_COUNT);
    hash_fields(batch, keys, hashes);
    for (uint32_t row = 0; row < count; row++) {
        size_t i = (hash_word(hashes[row] + partitions->depth) >> 32) % PARTITION_COUNT;
        rows[i * count + counts[i]++] = row;
    }
    for (size_t i = 0; i < PARTITION_COUNT; i++) {
        if (counts[i] == 0)
            continue;
        struct stretch stretch = {spool_size(partitions->spool)};
        builder_refill(&partitions->share, batch, rows + i * count, 0, counts[i]);
        if (!spool_append(partitions->spool, &partitions->share.batch, PART_ALL, error))
            return false;
        stretch.bytes = spool_size(partitions->spool) - stretch.offset;
        g_array_append_val(partitions->each[i].stretches, stretch);
    }
    return true;
}

bool partitions_next(struct partitions *partitions, unsigned partition, const struct batch **batch,
                     struct error *error) {
    struct partition *one = &partitions->each[partition];
    *batch = NULL;
    if (one->next == one->stretches->len)
        return true;
    struct stretch stretch = g_array_index(one->stretches, struct stretch, one->next++);
    partitions->reader.offset = stretch.offset;
    *batch = &partitions->reader.view.batch;
    return spool_read_sized(partitions->spool, &partitions->reader, stretch.bytes, error);
}

void partitions_rewind(struct partitions *partitions, unsigned partition) {
    partitions->each[partition].next = 0;
}
