#include "bolts/join/buckets.h"

#include "store/partitions.h"

enum {
    MOST_LEVELS = 6,
    FULL_BATCH_BYTES = 256 << 10,
    BUFFER_BYTES = 12 << 20,
};

/* The pieces of one bucket of the level above. */
struct level {
    struct partitions *sides[MOST_SIDES];
    unsigned taken; /* The last of these is its current bucket. */
};

struct buckets {
    const struct join_keys *keys;
    struct builder gathered[MOST_SIDES];
    struct level levels[MOST_LEVELS];
    unsigned level_count;
};

static struct level *deepest(struct buckets *buckets) {
    return &buckets->levels[buckets->level_count - 1];
}

static struct level new_level(const struct buckets *buckets) {
    struct level level = {0};
    for (unsigned side = 0; side < MOST_SIDES; side++)
        level.sides[side] =
            partitions_new(buckets->gathered[side].batch.parts, buckets->level_count);
    return level;
}

static void drop_level(struct buckets *buckets) {
    for (unsigned side = 0; side < MOST_SIDES; side++)
        partitions_free(deepest(buckets)->sides[side]);
    buckets->level_count--;
}

struct buckets *buckets_new(const struct join_keys *keys, unsigned left_parts,
                            unsigned right_parts) {
    struct buckets *buckets = g_new0(struct buckets, 1);
    buckets->keys = keys;
    builder_init(&buckets->gathered[SIDE_LEFT], left_parts, 1);
    builder_init(&buckets->gathered[SIDE_RIGHT], right_parts, 1);
    buckets->levels[0] = new_level(buckets);
    buckets->level_count = 1;
    return buckets;
}

void buckets_free(struct buckets *buckets) {
    if (!buckets)
        return;
    while (buckets->level_count > 0)
        drop_level(buckets);
    builder_destroy(&buckets->gathered[SIDE_LEFT]);
    builder_destroy(&buckets->gathered[SIDE_RIGHT]);
    g_free(buckets);
}

bool buckets_add(struct buckets *buckets, unsigned side, const struct batch *batch,
                 struct error *error) {
    return partitions_add(deepest(buckets)->sides[side], batch, join_key_names(buckets->keys, side),
                          error);
}

bool buckets_add_many(struct buckets *buckets, unsigned side, const struct builder *rows,
                      struct error *error) {
    struct builder *slice = &buckets->gathered[side];
    size_t count = rows->batch.count;
    size_t step = MIN(BATCH_ROWS, 1 + count * FULL_BATCH_BYTES / MAX(1, builder_bytes(rows)));
    for (size_t first = 0; first < count; first += step) {
        builder_refill(slice, &rows->batch, NULL, first, MIN(step, count - first));
        if (!buckets_add(buckets, side, &slice->batch, error))
            return false;
    }
    return true;
}

bool buckets_next(struct buckets *buckets) {
    while (buckets->level_count > 0 && deepest(buckets)->taken == PARTITION_COUNT)
        drop_level(buckets);
    if (buckets->level_count > 0)
        deepest(buckets)->taken++;
    return buckets->level_count > 0;
}

/* Each piece on disk is a small share of a batch, so many are put together. */
bool buckets_read(struct buckets *buckets, unsigned side, const struct batch **batch,
                  struct error *error) {
    struct builder *gathered = &buckets->gathered[side];
    const struct level *level = deepest(buckets);
    const struct batch *piece;
    builder_recycle(gathered);
    do {
        if (!partitions_next(level->sides[side], level->taken - 1, &piece, error))
            return false;
        if (piece)
            builder_append(gathered, piece, NULL, 0, piece->count);
    } while (piece && gathered->batch.count < BATCH_ROWS &&
             builder_bytes(gathered) < FULL_BATCH_BYTES);
    *batch = gathered->batch.count > 0 ? &gathered->batch : NULL;
    return true;
}

void buckets_rewind(struct buckets *buckets, unsigned side) {
    partitions_rewind(deepest(buckets)->sides[side], deepest(buckets)->taken - 1);
}

size_t buckets_room_bytes(size_t budget_bytes) {
    return MAX(budget_bytes / 6 + BUFFER_BYTES, budget_bytes / 4 * 3) - BUFFER_BYTES;
}

bool buckets_can_split(const struct buckets *buckets, size_t key_count) {
    return key_count > 1 && (!buckets || buckets->level_count < MOST_LEVELS);
}

bool buckets_split(struct buckets *buckets, struct task *task, struct error *error) {
    struct level level = new_level(buckets);
    bool is_well = true;
    for (unsigned side = 0; side < MOST_SIDES; side++) {
        const struct batch *batch = NULL;
        buckets_rewind(buckets, side);
        do {
            task_show_life(task);
            is_well = is_well && buckets_read(buckets, side, &batch, error) &&
                      (!batch || partitions_add(level.sides[side], batch,
                                                join_key_names(buckets->keys, side), error));
        } while (is_well && batch);
    }
    buckets->levels[buckets->level_count++] = level;
    return is_well;
}
