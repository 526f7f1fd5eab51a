/* A sum per key, for sparse grids. A key is two words; the second is usually zero. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct tally_entry {
    uint64_t key; /* Not zero. */
    uint64_t subkey;
    int64_t sum;
};

struct tally {
    struct tally_entry *slots; /* Open addressing; a zero key marks an empty slot. */
    size_t slot_count, count;
    uint64_t seed;
};

/* A zeroed tally is empty. This frees its memory and makes it so again. */
void tally_destroy(struct tally *tally);
/* Empties it, keeping as much memory as its last contents needed. */
void tally_clear(struct tally *tally);

/* Adds to a key's sum, which starts at zero, and returns the new sum. */
int64_t tally_add(struct tally *tally, uint64_t key, uint64_t subkey, int64_t amount);
/* Adds each entry's sum to its key. Faster than one at a time once the table outgrows the cache. */
void tally_add_all(struct tally *tally, const struct tally_entry *entries, size_t count);
int64_t tally_get(const struct tally *tally, uint64_t key, uint64_t subkey);

/* Visits the entries in no particular order. */
#define TALLY_EACH(entry, tally)                                                                   \
    for (const struct tally_entry *entry = (tally)->slots,                                         \
                                  *entry##_end = entry ? entry + (tally)->slot_count : entry;      \
         entry != entry##_end; entry++)                                                            \
        if (entry->key)
