/* A task's snapshot, restored into the grid's density, the fences and the Redis cursors. It is read
 * as it is, and again with its checksums put right, since no mutation would get past them. */
#include "tests/fuzz/stand_ins.h"
#include "tests/fuzz/support.h"

#include <xxhash.h>

/* As docs/recovery.md has it. */
enum {
    MAGIC_BYTES = 8,
    CHECKSUM_BYTES = 8,
    HEADER_BYTES = 16,
};

static void mend_checksums(char *bytes, size_t length) {
    uint64_t checksum = STAND_IN_CHECKPOINT;
    for (size_t at = MAGIC_BYTES, end; at + HEADER_BYTES <= length; at = end) {
        size_t claimed = (uint32_t)load_word(bytes + at + CHECKSUM_BYTES);
        if ((end = at + HEADER_BYTES + (claimed + 7) / 8 * 8) > length)
            return;
        checksum =
            XXH3_64bits_withSeed(bytes + at + CHECKSUM_BYTES, end - at - CHECKSUM_BYTES, checksum);
        memcpy(bytes + at, &checksum, sizeof checksum);
    }
}

static bool ignore_piece(void *context, struct piece piece, struct error *error) {
    (void)context, (void)piece, (void)error;
    return true;
}

static bool is_whole(struct text snapshot) {
    struct error error;
    return snapshot_read(snapshot, STAND_IN_CHECKPOINT, ignore_piece, NULL, &error);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    g_autofree char *copy = g_memdup2(bytes, length);
    struct text snapshot = {copy, length};
    if (length == 0)
        return 0;
    is_whole(snapshot);
    mend_checksums(copy, length);
    if (!is_whole(snapshot))
        return 0;
    g_bytes_unref(stand_in_resume(&grid_stand_in, snapshot, 1, 1));
    g_bytes_unref(stand_in_resume(&grid_stand_in, snapshot, 2, 3));
    g_bytes_unref(stand_in_resume(&fence_stand_in, snapshot, 1, 1));
    g_bytes_unref(stand_in_resume(&queue_stand_in, snapshot, 2, 1));
    return 0;
}
