/* A fixed set of texts, in which a column's cells are looked up as they are. */
#pragma once

#include "core/hash.h"
#include "filter/pool.h"

struct text_slot {
    uint64_t key;
    struct text text; /* NULL bytes if the slot is free. */
};

struct text_set {
    struct text_slot *slots; /* At most a quarter are taken, so most misses end at once. */
    size_t mask;
};

/* With room for `most` texts. */
struct text_set text_set_make(struct pool *pool, size_t most);
/* The text must outlive the set. */
void text_set_add(struct text_set *set, struct text text);

/* Of short text, the cell that holds it. */
static inline uint64_t text_set_key(struct text text) {
    uint64_t key = 0;
    if (text.length <= SHORT_TEXT_BYTES) {
        memcpy(&key, text.bytes, text.length);
        return key;
    }
    for (size_t i = 0; i + 8 < text.length; i += 8)
        key = hash_word(key ^ load_word(text.bytes + i));
    return key ^ load_word(text_end(text) - 8);
}

/* The text's slot, or the free one where it would go. */
static inline struct text_slot *text_set_slot(const struct text_set *set, struct text text,
                                              uint64_t key) {
    for (size_t i = key * UINT64_C(0x9e3779b97f4a7c15) >> 40;; i++) {
        struct text_slot *slot = &set->slots[i & set->mask];
        if (!slot->text.bytes ||
            (slot->key == key && slot->text.length == text.length &&
             (text.length <= SHORT_TEXT_BYTES || text_equal(slot->text, text))))
            return slot;
    }
}

static inline bool text_set_has(const struct text_set *set, struct text text, uint64_t key) {
    return text_set_slot(set, text, key)->text.bytes != NULL;
}
