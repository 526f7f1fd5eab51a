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
 * length plus one. A longer id is keyed by its hash and confirmed against `long_ids`. */
struct slot {
    uint64_t head;
    uint32_t tail; /* Zero in an empty slot. */
    uint32_t number;
};

struct id_table {
    struct slot *slots; /* Open addressing, at most half full. */
    unsigned slot_bits;
    size_t count;
    uint64_t seed;       /* Random, so that no chosen set of ids can crowd one place. */
    GPtrArray *long_ids; /* By number: a 16-bit length and the bytes, or NULL. May be short. */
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
    table->long_ids = g_ptr_array_new_with_free_func(g_free);
    rebuild(table, 0, NULL);
    return table;
}

void id_table_free(struct id_table *table) {
    pages_resize(table->slots, slot_count(table) * sizeof *table->slots, 0);
    g_ptr_array_unref(table->long_ids);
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

static bool long_id_matches(const struct id_table *table, uint32_t number, struct text id) {
    const uint16_t *kept = table->long_ids->pdata[number];
    return text_equal((struct text){(const char *)(kept + 1), *kept}, id);
}

static void keep_long_id(struct id_table *table, uint32_t number, struct text id) {
    uint16_t *kept = g_malloc(sizeof *kept + id.length);
    *kept = (uint16_t)id.length;
    memcpy(kept + 1, id.bytes, id.length);
    g_ptr_array_set_size(table->long_ids, (int)number);
    g_ptr_array_add(table->long_ids, kept);
}

static inline uint32_t find_or_add(struct id_table *table, struct slot key, size_t at,
                                   const struct batch *batch, size_t row) {
    bool is_long = key.tail == LONG_ID << LENGTH_SHIFT;
    if (!key.tail)
        return (uint32_t)table->count++;
    for (; table->slots[at].tail; at = (at + 1) & (slot_count(table) - 1)) {
        struct slot slot = table->slots[at];
        if (slot.head == key.head && slot.tail == key.tail &&
            (!is_long ||
             long_id_matches(table, slot.number, heap_text(batch, batch->ids.cells[row]))))
            return slot.number;
    }
    key.number = (uint32_t)table->count++;
    table->slots[at] = key;
    if (is_long)
        keep_long_id(table, key.number, heap_text(batch, batch->ids.cells[row]));
    return key.number;
}

void id_table_number(struct id_table *table, const struct batch *batch, uint32_t *numbers) {
    for (size_t first = 0; first < batch->count; first += STRETCH) {
        size_t count = MIN(STRETCH, batch->count - first);
        struct slot keys[STRETCH];
        size_t homes[STRETCH + PREFETCH_AHEAD];
        if (2 * (table->count + count) > slot_count(table))
            rebuild(table, table->count + count, NULL);
        for (size_t i = 0; i < count; i++) {
            keys[i] = key_of(batch, first + i);
            homes[i] = home_of(table, keys[i]);
        }
        memset(homes + count, 0, PREFETCH_AHEAD * sizeof *homes);
        for (size_t i = 0; i < PREFETCH_AHEAD; i++)
            __builtin_prefetch(&table->slots[homes[i]]);
        for (size_t i = 0; i < count; i++) {
            __builtin_prefetch(&table->slots[homes[i + PREFETCH_AHEAD]]);
            numbers[first + i] = find_or_add(table, keys[i], homes[i], batch, first + i);
        }
    }
}

void id_table_retain(struct id_table *table, const bool *kept) {
    g_autofree uint32_t *renumbered = g_new(uint32_t, table->count);
    void **long_ids = table->long_ids->pdata;
    uint32_t count = 0, long_count = 0;
    for (size_t number = 0; number < table->count; number++) {
        renumbered[number] = kept[number] ? count++ : UINT32_MAX;
        if (number >= table->long_ids->len)
            continue;
        void *long_id = g_steal_pointer(&long_ids[number]);
        if (kept[number])
            long_ids[long_count++] = long_id;
        else
            g_free(long_id);
    }
    g_ptr_array_set_size(table->long_ids, (int)long_count);
    table->count = count;
    rebuild(table, count, renumbered);
}
