#include "core/id_table.h"

#include "core/arithmetic.h"
#include "core/hash.h"
#include "core/pages.h"

enum {
    INLINE_BYTES = 11,
    LENGTH_SHIFT = 24,
    LONG_ID = 0xffu >> 1, /* In place of the length. */
    STRETCH = 1024,       /* Rows whose keys are worked out together. */
    PREFETCH_AHEAD = 48,
    SLOTS_MOVED_PER_ROW = 32, /* So an index gains at most 1/32 of its slots while it is left. */
};

/* An id of up to 11 bytes is its own key: `head` holds eight bytes, and `tail` three more and the
 * length plus one. A longer id is keyed by its hash and confirmed against its copy in `ids`. */
struct slot {
    uint64_t head;
    uint32_t tail; /* Zero in an empty slot. */
    uint32_t number;
};

/* The same by number, except that a long id's `head` points to its bytes and `tail` has its length.
 */
struct id {
    uint64_t head;
    uint32_t tail;
} __attribute__((packed));

/* Open addressing, about half full at most. The top bits of a key's hash are its home. */
struct index {
    struct slot *slots;
    unsigned bits;
};

struct id_table {
    struct index index;
    /* So that growing never stalls, keys move to a larger index a few at a time, in the order of
     * their homes. Until all have, it holds those whose old home is below `moved`. */
    struct index larger;
    size_t moved;
    size_t count;
    uint64_t seed; /* Random, so that no chosen set of ids can crowd one place. */
    struct id *ids;
    size_t id_room;
};

static size_t slot_count(struct index index) {
    return (size_t)1 << index.bits;
}

static struct index index_new(size_t room) {
    struct index index = {.bits = g_bit_storage(2 * MAX(room, STRETCH) - 1)};
    index.slots = pages_resize(NULL, 0, slot_count(index) * sizeof *index.slots);
    return index;
}

static void index_free(struct index index) {
    pages_resize(index.slots, slot_count(index) * sizeof *index.slots, 0);
}

static uint64_t hash_of(const struct id_table *table, struct slot key) {
    return hash_word((key.head ^ table->seed) + key.tail * (table->seed | 1));
}

static size_t home_of(struct index index, uint64_t hash) {
    return hash >> (64 - index.bits);
}

static void index_add(struct index index, uint64_t hash, struct slot slot) {
    size_t at = home_of(index, hash);
    while (index.slots[at].tail)
        at = (at + 1) & (slot_count(index) - 1);
    index.slots[at] = slot;
}

/* Moves at least so many slots, and stops only at an empty one. Keys that have wrapped round from
 * the end move last. */
static void grow_on(struct id_table *table, size_t slots) {
    struct index old = table->index;
    size_t count = slot_count(old), at = table->moved, end = MIN(at + slots, count);
    for (; at < end || old.slots[at & (count - 1)].tail; at++) {
        struct slot slot = old.slots[at & (count - 1)];
        uint64_t hash = hash_of(table, slot);
        if (slot.tail && (home_of(old, hash) > (at & (count - 1))) == (at >= count))
            index_add(table->larger, hash, slot);
    }
    table->moved = at;
    if (at < count)
        return;
    index_free(old);
    table->index = table->larger;
    table->larger = (struct index){0};
    table->moved = 0;
}

struct id_table *id_table_new(void) {
    struct id_table *table = g_new0(struct id_table, 1);
    table->seed = random_word();
    table->index = index_new(0);
    return table;
}

static bool is_long(uint32_t tail) {
    return tail >> LENGTH_SHIFT == LONG_ID;
}

static struct text long_text(struct id id) {
    return (struct text){(const char *)(uintptr_t)id.head, id.tail & UINT16_MAX};
}

static void release(struct id id) {
    if (is_long(id.tail))
        g_free((char *)long_text(id).bytes);
}

void id_table_free(struct id_table *table) {
    for (size_t number = 0; number < table->count; number++)
        release(table->ids[number]);
    index_free(table->index);
    index_free(table->larger);
    pages_resize(table->ids, table->id_room * sizeof *table->ids, 0);
    g_free(table);
}

size_t id_table_count(const struct id_table *table) {
    return table->count;
}

static inline struct slot key_of(const struct batch *batch, size_t row) {
    unsigned tag = batch->ids.tags[row];
    uint64_t cell = batch->ids.cells[row];
    if (tag_is_short_text(tag))
        return (struct slot){.head = cell, .tail = (tag - VALUE_SHORT_TEXT + 1) << LENGTH_SHIFT};
    if (tag != VALUE_TEXT)
        return (struct slot){0};
    struct text id = heap_text(batch, cell);
    if (id.length > INLINE_BYTES)
        return (struct slot){.head = hash_text(id), .tail = LONG_ID << LENGTH_SHIFT};
    /* The last three bytes overlap the head if need be. */
    uint32_t last = (uint32_t)(load_word(text_end(id) - 8) >> 40);
    return (struct slot){.head = load_word(id.bytes),
                         .tail = last | (uint32_t)(id.length + 1) << LENGTH_SHIFT};
}

void id_table_copy_id(const struct id_table *table, uint32_t number, struct builder *builder) {
    struct id id = table->ids[number];
    size_t length = (id.tail >> LENGTH_SHIFT) - 1;
    char bytes[INLINE_BYTES];
    struct value value = id.tail ? value_text((struct text){bytes, length}) : (struct value){0};
    if (is_long(id.tail)) {
        value.text = long_text(id);
    } else if (id.tail) {
        uint32_t tail = id.tail;
        if (length > SHORT_TEXT_BYTES)
            memcpy(bytes + length - 3, &tail, 3);
        memcpy(bytes, &(uint64_t){id.head}, 8);
    }
    builder_set(builder, &builder->batch.ids, &value);
}

static inline uint32_t find_or_add(struct id_table *table, struct index index, struct slot key,
                                   uint64_t hash, size_t most, const struct batch *batch,
                                   size_t row) {
    size_t at = home_of(index, hash);
    for (; key.tail && index.slots[at].tail; at = (at + 1) & (slot_count(index) - 1)) {
        struct slot slot = index.slots[at];
        if (slot.head == key.head && slot.tail == key.tail &&
            (!is_long(key.tail) || text_equal(long_text(table->ids[slot.number]),
                                              heap_text(batch, batch->ids.cells[row]))))
            return slot.number;
    }
    if (table->count >= most)
        return ID_REFUSED;
    key.number = (uint32_t)table->count++;
    struct id id = {key.head, key.tail};
    if (key.tail)
        index.slots[at] = key;
    if (is_long(key.tail)) {
        struct text text = heap_text(batch, batch->ids.cells[row]);
        id = (struct id){(uintptr_t)g_memdup2(text.bytes, text.length),
                         key.tail | (uint32_t)text.length};
    }
    table->ids[key.number] = id;
    return key.number;
}

static void make_room(struct id_table *table, size_t rows) {
    size_t count = table->count + rows;
    if (!table->larger.slots && 2 * count > slot_count(table->index))
        table->larger = index_new(count);
    if (table->larger.slots)
        grow_on(table, SLOTS_MOVED_PER_ROW * rows);
    if (count <= table->id_room)
        return;
    size_t room = (size_t)1 << g_bit_storage(MAX(count, STRETCH));
    table->ids =
        pages_resize(table->ids, table->id_room * sizeof *table->ids, room * sizeof *table->ids);
    table->id_room = room;
}

static inline struct index index_of(const struct id_table *table, struct index usual,
                                    bool is_growing, uint64_t hash) {
    return is_growing && home_of(usual, hash) < table->moved ? table->larger : usual;
}

__attribute__((always_inline)) static inline void
number_stretch(struct id_table *table, bool is_growing, const struct batch *batch, size_t first,
               size_t count, size_t most, uint32_t *numbers) {
    const struct index usual = table->index;
    struct slot keys[STRETCH];
    uint64_t hashes[STRETCH];
    for (size_t i = 0; i < count; i++) {
        keys[i] = key_of(batch, first + i);
        hashes[i] = hash_of(table, keys[i]);
    }
    for (size_t ahead = 0; ahead < count + PREFETCH_AHEAD; ahead++) {
        if (ahead < count) {
            struct index index = index_of(table, usual, is_growing, hashes[ahead]);
            __builtin_prefetch(&index.slots[home_of(index, hashes[ahead])]);
        }
        size_t i = ahead - PREFETCH_AHEAD;
        if (ahead >= PREFETCH_AHEAD)
            numbers[first + i] = find_or_add(table, index_of(table, usual, is_growing, hashes[i]),
                                             keys[i], hashes[i], most, batch, first + i);
    }
}

void id_table_number(struct id_table *table, const struct batch *batch, size_t most,
                     uint32_t *numbers) {
    for (size_t first = 0; first < batch->count; first += STRETCH) {
        size_t count = MIN(STRETCH, batch->count - first);
        make_room(table, count);
        if (table->larger.slots)
            number_stretch(table, true, batch, first, count, most, numbers);
        else
            number_stretch(table, false, batch, first, count, most, numbers);
    }
}

void id_table_retain(struct id_table *table, const bool *kept) {
    g_autofree uint32_t *renumbered = g_new(uint32_t, table->count);
    uint32_t count = 0;
    for (size_t number = 0; number < table->count; number++) {
        renumbered[number] = kept[number] ? count : UINT32_MAX;
        if (kept[number])
            table->ids[count++] = table->ids[number];
        else
            release(table->ids[number]);
    }
    table->count = count;
    if (table->larger.slots)
        grow_on(table, slot_count(table->index));
    struct index old = table->index;
    table->index = index_new(count);
    for (size_t at = 0; at < slot_count(old); at++) {
        struct slot slot = old.slots[at];
        if (slot.tail && (slot.number = renumbered[slot.number]) != UINT32_MAX)
            index_add(table->index, hash_of(table, slot), slot);
    }
    index_free(old);
}
