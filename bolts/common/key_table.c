#include "bolts/common/key_table.h"

#include "bolts/common/spelling.h"
#include "core/arithmetic.h"
#include "core/hash.h"
#include "core/named_column.h"
#include "core/pages.h"

enum {
    STRETCH_PARTS = 256, /* Worked on together, so that their cache misses overlap. */
    LEAST_ROOM = 8,
    HASHED = UINT8_MAX, /* In place of a tag. */
};

/* A key that is one cell is its own `head`. Any other is known by its hash, and then confirmed. */
struct slot {
    uint64_t head;
    uint32_t tag; /* Zero in an empty slot. */
    uint32_t number;
};

/* One field of a key that is being looked up. If it has bytes, its cell is their hash. */
struct part {
    uint64_t cell;
    unsigned tag;
    struct text text;
};

struct key_table {
    size_t width, stride;
    uint32_t spelled;
    uint64_t seed;      /* Random, so that no chosen set of keys can crowd one place. */
    struct slot *slots; /* Open addressing, twice as many as `room`. */
    unsigned slot_shift;
    size_t count, room;
    uint64_t *keys; /* Each is `stride` words: its cells, and then their tags. */
    GString *heap;  /* A cell that has bytes is the offset of their length, which they follow. */
    struct named_column columns[];
};

static uint64_t *cells_of(const struct key_table *table, size_t number) {
    return table->keys + number * table->stride;
}

static uint8_t *tags_of(const struct key_table *table, size_t number) {
    return (uint8_t *)(cells_of(table, number) + table->width);
}

static struct text stored_text(const GString *heap, uint64_t cell) {
    uint32_t length;
    memcpy(&length, heap->str + cell, sizeof length);
    return (struct text){heap->str + cell + sizeof length, length};
}

static uint64_t store_text(GString *heap, struct text text) {
    uint64_t cell = heap->len;
    uint32_t length = (uint32_t)text.length;
    buffer_append(heap, BYTES_OF(length));
    buffer_append(heap, text);
    return cell;
}

static size_t home_of(const struct key_table *table, struct slot key) {
    return hash_word((key.head ^ table->seed) + key.tag * (table->seed | 1)) >> table->slot_shift;
}

static size_t next_place(const struct key_table *table, size_t at) {
    return (at + 1) & (2 * table->room - 1);
}

/* Moves the slots to a table with room for `count` keys. With `renumbered`, it drops those that
 * become KEY_NONE. */
static void rebuild(struct key_table *table, size_t count, const uint32_t *renumbered) {
    struct slot *old = table->slots;
    size_t old_room = table->room, key_bytes = table->stride * sizeof *table->keys;
    unsigned bits = g_bit_storage(MAX(count, LEAST_ROOM) - 1);
    table->room = (size_t)1 << bits;
    table->slot_shift = 63 - bits;
    table->slots = pages_new_populated(2 * table->room * sizeof *old);
    for (size_t i = 0; table->count > 0 && i < 2 * old_room; i++) {
        struct slot slot = old[i];
        if (!slot.tag || (renumbered && (slot.number = renumbered[slot.number]) == KEY_NONE))
            continue;
        size_t at = home_of(table, slot);
        while (table->slots[at].tag)
            at = next_place(table, at);
        table->slots[at] = slot;
    }
    pages_resize(old, 2 * old_room * sizeof *old, 0);
    table->keys = pages_resize(table->keys, old_room * key_bytes, table->room * key_bytes);
}

struct key_table *key_table_new(size_t width, uint32_t spelled) {
    struct key_table *table = g_malloc0(sizeof *table + width * sizeof *table->columns);
    table->width = width;
    table->stride = width + width / sizeof(uint64_t) + 1;
    table->spelled = spelled;
    table->seed = random_word();
    table->heap = g_string_new(NULL);
    rebuild(table, 0, NULL);
    return table;
}

void key_table_free(struct key_table *table) {
    if (!table)
        return;
    for (size_t i = 0; i < table->width; i++)
        named_column_destroy(&table->columns[i]);
    pages_resize(table->slots, 2 * table->room * sizeof *table->slots, 0);
    pages_resize(table->keys, table->room * table->stride * sizeof *table->keys, 0);
    g_string_free(table->heap, TRUE);
    g_free(table);
}

static struct part respell(struct value value, bool is_spelled, char *room) {
    if (value.tag != VALUE_TEXT)
        value = spelling_for_key(value, room);
    if (is_spelled && value_is_decimal(&value))
        value = value_text(value_spell_decimal(&value, room));
    else if (is_spelled && value.tag == VALUE_NUMERAL)
        value.tag = VALUE_TEXT;
    if (!tag_is_in_heap(value.tag))
        return (struct part){(uint64_t)value.number, value.tag, {""}};
    if (value.tag != VALUE_TEXT || value.text.length > SHORT_TEXT_BYTES)
        return (struct part){hash_text(value.text), value.tag, value.text};
    struct part part = {0, VALUE_SHORT_TEXT + (unsigned)value.text.length, {""}};
    memcpy(&part.cell, value.text.bytes, value.text.length);
    return part;
}

static inline bool is_same_key(const struct key_table *table, uint32_t number,
                               const struct part *parts) {
    const uint64_t *cells = cells_of(table, number);
    const uint8_t *tags = tags_of(table, number);
    for (size_t i = 0; i < table->width; i++)
        if (tags[i] != parts[i].tag ||
            !(tag_is_in_heap(tags[i])
                  ? text_equal(stored_text(table->heap, cells[i]), parts[i].text)
                  : cells[i] == parts[i].cell))
            return false;
    return true;
}

static uint32_t add_key(struct key_table *table, const struct part *parts) {
    for (size_t i = 0; i < table->width; i++) {
        tags_of(table, table->count)[i] = (uint8_t)parts[i].tag;
        cells_of(table, table->count)[i] =
            tag_is_in_heap(parts[i].tag) ? store_text(table->heap, parts[i].text) : parts[i].cell;
    }
    return (uint32_t)table->count++;
}

static bool has_null(const struct part *parts, size_t width) {
    for (size_t i = 0; i < width; i++)
        if (parts[i].tag == VALUE_NULL)
            return true;
    return false;
}

/* Which keys are long, displaced or new cannot be predicted. So each pass over a stretch treats its
 * rows alike, and lists those that need more. */
struct stretch {
    size_t count;
    struct part parts[STRETCH_PARTS]; /* Row by row. */
    char rooms[STRETCH_PARTS][SPELLING_BYTES];
    struct slot keys[STRETCH_PARTS];
    size_t homes[STRETCH_PARTS];
};

static inline void read_field(const struct key_table *table, struct stretch *stretch,
                              const struct batch *batch, const struct column *column, size_t first,
                              size_t field) {
    bool is_spelled = table->spelled >> field & 1;
    size_t count = stretch->count, width = table->width, odd_count = 0;
    const uint8_t *tags = column->tags + first;
    const uint64_t *cells = column->cells + first;
    uint16_t odd[STRETCH_PARTS];
    for (size_t i = 0; i < count; i++) {
        unsigned tag = stretch->parts[i * width + field].tag = tags[i];
        stretch->parts[i * width + field].cell = cells[i];
        odd[odd_count] = (uint16_t)i;
        odd_count += !(tag_is_short_text(tag) | ((tag == VALUE_DECIMAL) & !is_spelled));
    }
    for (const uint16_t *i = odd; i < odd + odd_count; i++) {
        size_t at = *i * width + field;
        struct part *part = &stretch->parts[at];
        if (part->tag == VALUE_TEXT && part->cell >> 32 > SHORT_TEXT_BYTES) {
            part->text = heap_text(batch, part->cell);
            part->cell = hash_text(part->text);
        } else {
            *part =
                respell(column_value(batch, column, first + *i), is_spelled, stretch->rooms[at]);
        }
    }
}

static inline struct slot slot_of(const struct key_table *table, const struct part *parts,
                                  size_t width) {
    if (width == 1)
        return (struct slot){parts->cell, parts->tag | HASHED * tag_is_in_heap(parts->tag)};
    struct slot key = {table->seed, HASHED};
    for (size_t field = 0; field < width; field++)
        key.head = hash_word(key.head + parts[field].cell) + parts[field].tag;
    return key;
}

/* Works out where the keys belong, and starts to fetch what is there. */
static inline void aim(const struct key_table *table, struct stretch *restrict stretch) {
    for (size_t i = 0, count = stretch->count, width = table->width; i < count; i++) {
        struct slot key = stretch->keys[i] = slot_of(table, &stretch->parts[i * width], width);
        stretch->homes[i] = home_of(table, key);
        __builtin_prefetch(&table->slots[stretch->homes[i]]);
    }
}

static inline void fetch_texts(const struct key_table *table, uint32_t number) {
    for (size_t field = 0; field < table->width; field++)
        if (tag_is_in_heap(tags_of(table, number)[field]))
            __builtin_prefetch(table->heap->str + cells_of(table, number)[field]);
}

/* Numbers the keys that are in their home slots, and gives the others KEY_NONE. */
static inline void find_at_home(const struct key_table *table, const struct stretch *stretch,
                                uint32_t *restrict numbers) {
    uint16_t hashed[STRETCH_PARTS];
    size_t count = 0;
    for (size_t i = 0; i < stretch->count; i++) {
        struct slot key = stretch->keys[i], slot = table->slots[stretch->homes[i]];
        bool is_there = (slot.head == key.head) & (slot.tag == key.tag);
        numbers[i] = slot.number | KEY_NONE * !is_there;
        hashed[count] = (uint16_t)i;
        count += is_there & (key.tag == HASHED);
    }
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(cells_of(table, numbers[hashed[i]]));
    for (size_t i = 0; table->heap->len > 0 && i < count; i++)
        fetch_texts(table, numbers[hashed[i]]);
    for (const uint16_t *i = hashed; i < hashed + count; i++)
        if (!is_same_key(table, numbers[*i], &stretch->parts[*i * table->width]))
            numbers[*i] = KEY_NONE;
}

static inline uint32_t look_up(struct key_table *table, const struct stretch *stretch, size_t i,
                               bool adds) {
    const struct part *parts = &stretch->parts[i * table->width];
    struct slot key = stretch->keys[i];
    size_t at = stretch->homes[i];
    for (; table->slots[at].tag; at = next_place(table, at)) {
        const struct slot *slot = &table->slots[at];
        if (slot->head == key.head && slot->tag == key.tag &&
            (key.tag != HASHED || is_same_key(table, slot->number, parts)))
            return slot->number;
    }
    if (!adds)
        return KEY_NONE;
    key.number = add_key(table, parts);
    table->slots[at] = key;
    return key.number;
}

static inline void look_up_rest(struct key_table *table, const struct stretch *stretch, bool adds,
                                uint32_t *numbers) {
    uint16_t rest[STRETCH_PARTS];
    size_t count = 0;
    for (size_t i = 0; i < stretch->count; i++) {
        rest[count] = (uint16_t)i;
        count += numbers[i] == KEY_NONE;
    }
    for (size_t i = 0; i < count; i++)
        numbers[rest[i]] = look_up(table, stretch, rest[i], adds);
    for (size_t i = 0; !adds && i < stretch->count; i++)
        if (has_null(&stretch->parts[i * table->width], table->width))
            numbers[i] = KEY_NONE;
}

static void look_up_all(struct key_table *table, const struct batch *batch,
                        const char *const *names, bool adds, uint32_t *numbers) {
    const struct column *columns[MOST_KEY_FIELDS];
    struct stretch stretch;
    size_t width = table->width;
    if (width == 0 && table->count > 0) {
        memset(numbers, 0, batch->count * sizeof *numbers);
        return;
    }
    for (size_t field = 0; field < width; field++)
        columns[field] = named_column_read(&table->columns[field], batch, names[field]);
    for (size_t first = 0; first < batch->count; first += stretch.count) {
        stretch.count = MIN(STRETCH_PARTS / MAX(width, 1), batch->count - first);
        if (adds && table->count + stretch.count > table->room)
            rebuild(table, table->count + stretch.count, NULL);
        for (size_t field = 0; field < width; field++)
            read_field(table, &stretch, batch, columns[field], first, field);
        aim(table, &stretch);
        find_at_home(table, &stretch, numbers + first);
        look_up_rest(table, &stretch, adds, numbers + first);
    }
}

void key_table_number(struct key_table *table, const struct batch *batch, const char *const *names,
                      uint32_t *numbers) {
    look_up_all(table, batch, names, true, numbers);
}

void key_table_find(struct key_table *table, const struct batch *batch, const char *const *names,
                    uint32_t *numbers) {
    look_up_all(table, batch, names, false, numbers);
}

struct value key_table_value(const struct key_table *table, uint32_t number, size_t field) {
    struct column key = {.tags = tags_of(table, number), .cells = cells_of(table, number)};
    if (tag_is_in_heap(key.tags[field]))
        return (struct value){key.tags[field], .text = stored_text(table->heap, key.cells[field])};
    return column_value(&(struct batch){.heap = {""}}, &key, field);
}

void key_table_write(const struct key_table *table, uint32_t number, struct builder *builder,
                     size_t first_field) {
    for (size_t field = 0; field < table->width; field++) {
        struct value value = key_table_value(table, number, field);
        builder_set(builder, &builder->batch.fields[first_field + field], &value);
    }
}

size_t key_table_count(const struct key_table *table) {
    return table->count;
}

size_t key_table_bytes(const struct key_table *table) {
    return 2 * table->room * sizeof *table->slots +
           table->count * table->stride * sizeof *table->keys + table->heap->len;
}

void key_table_retain(struct key_table *table, const bool *kept) {
    g_autofree uint32_t *renumbered = g_new(uint32_t, table->count);
    g_autoptr(GString) old_heap = table->heap;
    uint32_t count = 0;
    table->heap = g_string_new(NULL);
    for (size_t number = 0; number < table->count; number++) {
        renumbered[number] = kept[number] ? count : KEY_NONE;
        if (!kept[number])
            continue;
        uint64_t *cells =
            memmove(cells_of(table, count), cells_of(table, number), table->stride * sizeof *cells);
        for (size_t i = 0; i < table->width; i++)
            if (tag_is_in_heap(tags_of(table, count)[i]))
                cells[i] = store_text(table->heap, stored_text(old_heap, cells[i]));
        count++;
    }
    table->count = count;
    rebuild(table, count, renumbered);
}

void key_table_clear(struct key_table *table) {
    table->count = 0;
    key_table_retain(table, NULL);
}
