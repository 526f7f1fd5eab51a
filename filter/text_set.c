#include "filter/text_set.h"

enum {
    LEAST_SLOTS = 64
};

struct text_set text_set_make(struct pool *pool, size_t most) {
    size_t count = LEAST_SLOTS;
    while (count < 4 * most)
        count *= 2;
    return (struct text_set){POOL_NEW(pool, struct text_slot, count), count - 1};
}

void text_set_add(struct text_set *set, struct text text) {
    uint64_t key = text_set_key(text);
    *text_set_slot(set, text, key) = (struct text_slot){key, text};
}
