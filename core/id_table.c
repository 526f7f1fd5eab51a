#include "core/id_table.h"

#include "core/hash.h"
#include "core/pages.h"

enum {
    INLINE_BYTES = 11,
    LENGTH_SHIFT = 24,
    LONG_ID = 0xffu >> 1, /* In place of the length. */
    STRETCH = 1024,       /* Rows whose keys are worked out together. */
    PREFETCH_AHEAD = 48,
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

struct id_table {
    struct slot *slots; /* Open addressing, at most half full. */
    unsigned slot_bits;
    size_t count;
    uint64_t seed; /* Random, so that no chosen set of ids can crowd one place. */
    struct id *ids;
    size_t id_room;
};

static size_t slot_count(const struct id_table *table) {
    return (size_t)1 << table->slot_bits;
}

static size_t home_of(const struct id_table *table, struct slot key) {
    return hash_word((key.head ^ table->seed) + key.tail * (table->seed | 1)) >>
           (64 - table->slot_bits);
}

/* Moves the slots to a table of another size. With `renumbered`, drops those it maps to
 * UINT32_MAX. */
static void rebuild(struct id_table *table, size_t room, const uint32_t *renumbered) {
    struct slot *old = table->slots;
    size_t old_count = old ? slot_count(table) : 0;
    table->slot_bits = g_bit_storage(2 * MAX(room, STRETCH) - 1);
    table->slots = pages_resize(NULL, 0, slot_count(table) * sizeof *old);
    for (size_t i = 0; i < old_count; i++) {
        struct slot slot = old[i];
        if (slot.tail && renumbered)
            slot.number = renumbered[slot.number];
        if (!slot.tail || slot.number == UINT32_MAX)
            continue;
        size_t at = home_of(table, slot);
        while (table->slots[at].tail)
            at = (at + 1) & (slot_count(table) - 1);
        table->slots[at] = slot;
    }
    pages_resize(old, old_count * sizeof *old, 0);
}

struct id_table *id_table_new(void) {
    struct id_table *table = g_new0(struct id_table, 1);
    table->seed = (uint64_t)g_random_int() << 32 | g_random_int();

    rebuild(table, 0, NULL);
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
    pages_resize(table->slots, slot_count(table) * sizeof *table->slots, 0);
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

static inline uint32_t find_or_add(struct id_table *table, struct slot key, size_t at, size_t most,
                                   const struct batch *batch, size_t row) {
    for (; key.tail && table->slots[at].tail; at = (at + 1) & (slot_count(table) - 1)) {
        struct slot slot = table->slots[at];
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
        table->slots[at] = key;
    if (is_long(key.tail)) {
        struct text text = heap_text(batch, batch->ids.cells[row]);
        id = (struct id){(uintptr_t)g_memdup2(text.bytes, text.length),
                         key.tail | (uint32_t)text.length};
    }
    table->ids[key.number] = id;
    return key.number;
}

static void make_room(struct id_table *table, size_t count) {
    if (2 * count > slot_count(table))
        rebuild(table, count, NULL);
    if (count <= table->id_room)
        return;
    size_t room = (size_t)1 << g_bit_storage(MAX(count, STRETCH));
    table->ids =
        pages_resize(table->ids, table->id_room * sizeof *table->ids, room * sizeof *table->ids);
    table->id_room = room;
}

void id_table_number(struct id_table *table, const struct batch *batch, size_t most,
                     uint32_t *numbers) {
    for (size_t first = 0; first < batch->count; first += STRETCH) {
        size_t count = MIN(STRETCH, batch->count - first);
        struct slot keys[STRETCH];
        size_t homes[STRETCH + PREFETCH_AHEAD];
        make_room(table, table->count + count);
        for (size_t i = 0; i < count; i++) {
            keys[i] = key_of(batch, first + i);
            homes[i] = home_of(table, keys[i]);
        }
        memset(homes + count, 0, PREFETCH_AHEAD * sizeof *homes);
        for (size_t i = 0; i < PREFETCH_AHEAD; i++)
            __builtin_prefetch(&table->slots[homes[i]]);
        for (size_t i = 0; i < count; i++) {
            __builtin_prefetch(&table->slots[homes[i + PREFETCH_AHEAD]]);
            numbers[first + i] = find_or_add(table, keys[i], homes[i], most, batch, first + i);
        }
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
    rebuild(table, count, renumbered);
}
