#include "core/tally.h"

#include "core/arithmetic.h"
#include "core/pages.h"

enum {
    FEWEST_SLOTS = 1024
};

static void grow(struct tally *tally) {
    struct tally old = *tally;
    if (!old.slots)
        tally->seed = random_word();
    tally->slot_count = MAX(FEWEST_SLOTS, 2 * old.slot_count);
    tally->slots = pages_new_populated(tally->slot_count * sizeof *tally->slots);
    TALLY_EACH (entry, &old) {
        *tally_slot(tally, entry->key, entry->subkey) = *entry;
    }
    tally_destroy(&old);
}

void tally_destroy(struct tally *tally) {
    pages_resize(tally->slots, tally->slot_count * sizeof *tally->slots, 0);
    *tally = (struct tally){0};
}

void tally_clear(struct tally *tally) {
    if (tally->slot_count > MAX(FEWEST_SLOTS, 16 * tally->count))
        tally_destroy(tally);
    else if (tally->count > 0)
        memset(tally->slots, 0, tally->slot_count * sizeof *tally->slots);
    tally->count = 0;
}

int64_t tally_add(struct tally *tally, uint64_t key, uint64_t subkey, int64_t amount) {
    if (8 * tally->count >= 5 * tally->slot_count)
        grow(tally);
    struct tally_entry *slot = tally_slot(tally, key, subkey);
    tally->count += !slot->key;
    *slot = (struct tally_entry){key, subkey, slot->sum + amount};
    return slot->sum;
}

void tally_add_all(struct tally *tally, const struct tally_entry *entries, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const struct tally_entry *ahead = &entries[MIN(i + TALLY_PREFETCH_AHEAD, count - 1)];
        tally_prefetch(tally, ahead->key, ahead->subkey);
        tally_add(tally, entries[i].key, entries[i].subkey, entries[i].sum);
    }
}
