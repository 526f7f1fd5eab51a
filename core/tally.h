/* A sum per key, for sparse grids. A key is two words; the second is usually zero. */
#pragma once

#include "core/hash.h"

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

static inline size_t tally_home(const struct tally *tally, uint64_t key, uint64_t subkey) {
    uint64_t hash = hash_word((key ^ tally->seed) + subkey * (tally->seed | 1));
    return (size_t)(hash >> 32) * tally->slot_count >> 32;
}

/* The key's slot, or the empty one where it would go. The tally must have slots. */
static inline struct tally_entry *tally_slot(const struct tally *tally, uint64_t key,
                                             uint64_t subkey) {
    for (size_t at = tally_home(tally, key, subkey);; at = (at + 1) & (tally->slot_count - 1)) {
        struct tally_entry *slot = &tally->slots[at];
        if ((slot->key == key && slot->subkey == subkey) || !slot->key)
            return slot;
    }
}

static inline int64_t tally_get(const struct tally *tally, uint64_t key, uint64_t subkey) {
    return tally->slots ? tally_slot(tally, key, subkey)->sum : 0;
}

enum {
    TALLY_PREFETCH_AHEAD = 32
};

static inline void tally_prefetch(const struct tally *tally, uint64_t key, uint64_t subkey) {
    if (tally->slots)
        __builtin_prefetch(&tally->slots[tally_home(tally, key, subkey)]);
}

/* Visits the entries in no particular order. */
#define TALLY_EACH(entry, tally)                                                                   \
    for (const struct tally_entry *entry = (tally)->slots,                                         \
                                  *entry##_end = entry ? entry + (tally)->slot_count : entry;      \
         entry != entry##_end; entry++)                                                            \
        if (entry->key)
