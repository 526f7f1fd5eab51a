#include "core/splitter.h"

#include "core/array.h"
#include "core/builder.h"
#include "core/hash.h"
#include "core/limits.h"

struct splitter {
    const char *const *keys;
    unsigned owner_count;
    const struct batch *batch;
    GArray *hashes, *rows; /* Each owner has room for all the rows. */
    size_t counts[LIMIT_PARALLELISM];
    struct builder share;
};

struct splitter *splitter_new(const char *const *keys, unsigned owner_count) {
    struct splitter *splitter = g_new(struct splitter, 1);
    *splitter =
        (struct splitter){keys, owner_count, .hashes = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
                          .rows = g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    builder_init(&splitter->share, 0, 1);
    return splitter;
}

void splitter_free(struct splitter *splitter) {
    if (!splitter)
        return;
    builder_destroy(&splitter->share);
    g_array_unref(splitter->hashes);
    g_array_unref(splitter->rows);
    g_free(splitter);
}

void splitter_load(struct splitter *splitter, const struct batch *batch) {
    unsigned owner_count = splitter->owner_count;
    size_t count = batch->count, counts[LIMIT_PARALLELISM] = {0};
    uint64_t *hashes = array_resize(splitter->hashes, count);
    uint32_t *rows = array_resize(splitter->rows, count * owner_count);
    hash_fields(batch, splitter->keys, hashes);
    for (size_t row = 0; row < count; row++) {
        unsigned owner = key_group_owner(key_group(hashes[row]), owner_count);
        rows[owner * count + counts[owner]++] = (uint32_t)row;
    }
    memcpy(splitter->counts, counts, sizeof counts);
    splitter->batch = batch;
}

const struct batch *splitter_share(struct splitter *splitter, unsigned owner, unsigned parts) {
    const struct batch *batch = splitter->batch;
    size_t count = splitter->counts[owner];
    if (count == 0 || count == batch->count)
        return count ? batch : NULL;
    if (splitter->share.batch.parts != parts) {
        builder_destroy(&splitter->share);
        builder_init(&splitter->share, parts, BATCH_ROWS);
    }
    return builder_refill(&splitter->share, batch,
                          &g_array_index(splitter->rows, uint32_t, owner * batch->count), 0, count);
}
