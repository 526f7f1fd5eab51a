/* Edits are dealt into piles by the first bits of their places. So each pile can be sorted and read
 * within the cache, and freed before the next. */
#include "replica/edits.h"

#include "core/array.h"
#include "core/pairs.h"
#include "core/prefetch.h"

enum {
    PILE_BITS = 8,
    PILES = 1 << PILE_BITS,
    /* With the 22 bits above these, two passes of the sort leave few ties in a pile. */
    TIED_BITS = 64 - PILE_BITS - 22,
    MOST_BLOCK_BYTES = 128 << 10,
    USUAL_EDIT_BYTES = 128,
    PREFETCH_AHEAD = 8,
};

/* Its leaf follows, and padding to a whole word. */
struct edit {
    uint64_t place;
    struct digest digest;
    uint32_t length;
    bool is_tombstone;
};

struct block {
    struct block *next;
    size_t used_bytes, room_bytes;
    char bytes[];
};

struct pile {
    struct block *first, *last;
    size_t count, bytes;
};

struct edits {
    struct pile piles[PILES];
    size_t shed_piles, opened_piles;
    GArray *order; /* Pairs for the last pile that was opened, whose values are addresses. */
    size_t taken;  /* Of those. */
};

struct edits *edits_new(void) {
    struct edits *edits = g_new0(struct edits, 1);
    edits->order = pairs_new();
    return edits;
}

static void shed_piles(struct edits *edits, size_t end) {
    for (; edits->shed_piles < end; edits->shed_piles++)
        for (struct block *block = edits->piles[edits->shed_piles].first, *next; block;
             block = next) {
            next = block->next;
            g_free(block);
        }
}

void edits_free(struct edits *edits) {
    if (!edits)
        return;
    shed_piles(edits, PILES);
    g_array_unref(edits->order);
    g_free(edits);
}

void edits_shed(struct edits *edits) {
    shed_piles(edits, edits->opened_piles - (edits->taken < edits->order->len));
}

static size_t edit_bytes(size_t leaf_bytes) {
    return sizeof(struct edit) + whole_words(leaf_bytes);
}

static size_t add_block(struct pile *pile, size_t least_bytes) {
    size_t room_bytes = least_bytes + MIN(pile->bytes / 4, MOST_BLOCK_BYTES);
    struct block *block = g_malloc(sizeof *block + room_bytes);
    *block = (struct block){.room_bytes = room_bytes};
    *(pile->last ? &pile->last->next : &pile->first) = block;
    pile->last = block;
    return room_bytes;
}

size_t edits_add(struct edits *edits, const struct item *item) {
    struct pile *pile = &edits->piles[item->facts.place >> (64 - PILE_BITS)];
    size_t bytes = edit_bytes(item->leaf.length), allocated_bytes = 0;
    if (!pile->last || pile->last->used_bytes + bytes > pile->last->room_bytes)
        allocated_bytes = add_block(pile, bytes);
    char *at = pile->last->bytes + pile->last->used_bytes;
    *(struct edit *)at = (struct edit){item->facts.place, item->facts.digest,
                                       (uint32_t)item->leaf.length, item->facts.is_tombstone};
    memcpy(at + sizeof(struct edit), item->leaf.bytes, item->leaf.length);
    prefetch_bytes(at + bytes, 2 * USUAL_EDIT_BYTES);
    pile->last->used_bytes += bytes;
    pile->bytes += bytes;
    pile->count++;
    return allocated_bytes;
}

static const struct edit *edit_of(struct pair pair) {
    return (const struct edit *)pair.value; /* NOLINT(performance-no-int-to-ptr) */
}

static void break_ties(struct pair *pairs, size_t count) {
    for (size_t first = 0, end = 1; end < count; first = end++) {
        while (end < count && pairs[end].key == pairs[first].key)
            end++;
        if (end - first == 1)
            continue;
        for (size_t i = first; i < end; i++)
            pairs[i].key = edit_of(pairs[i])->place;
        pairs_sort(pairs + first, end - first);
    }
}

static void open_next_pile(struct edits *edits) {
    const struct pile *pile = &edits->piles[edits->opened_piles++];
    struct pair *pairs = array_resize(edits->order, pile->count);
    size_t count = edits->taken = 0;
    for (const struct block *block = pile->first; block; block = block->next) {
        prefetch_bytes(block->bytes, MIN(block->used_bytes, MOST_BLOCK_BYTES));
        for (size_t offset = 0; offset < block->used_bytes;) {
            const struct edit *edit = (const void *)(block->bytes + offset);
            pairs[count++] = (struct pair){edit->place >> TIED_BITS, (intptr_t)edit};
            offset += edit_bytes(edit->length);
        }
    }
    pairs_sort(pairs, count);
    break_ties(pairs, count);
}

static const struct edit *edit_at(const struct edits *edits, size_t index) {
    return edit_of(g_array_index(edits->order, struct pair, index));
}

bool edits_reach(struct edits *edits, uint64_t last_place) {
    while (edits->taken == edits->order->len) {
        if (edits->opened_piles == PILES)
            return false;
        open_next_pile(edits);
    }
    return edit_at(edits, edits->taken)->place <= last_place;
}

struct item edits_take(struct edits *edits) {
    prefetch_bytes(edit_at(edits, MIN(edits->taken + PREFETCH_AHEAD, edits->order->len - 1)),
                   USUAL_EDIT_BYTES);
    const struct edit *edit = edit_at(edits, edits->taken++);
    return (struct item){{edit->place, edit->digest, edit->is_tombstone},
                         {(const char *)(edit + 1), edit->length}};
}
