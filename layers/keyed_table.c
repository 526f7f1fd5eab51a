#include "layers/keyed_table.h"

#include "core/hash.h"
#include "core/pairs.h"

enum {
    CHUNK_BYTES = 4 << 20
};

static void clear_chunk(void *pointer) {
    struct keyed_chunk *chunk = pointer;
    builder_destroy(&chunk->rows);
    if (chunk->digest)
        chunk->free_digest(chunk->digest);
}

static void release_chunk(void *chunk) {
    g_atomic_rc_box_release_full(chunk, clear_chunk);
}

struct keyed_table *keyed_table_new(void) {
    struct keyed_table *table = g_atomic_rc_box_new0(struct keyed_table);
    table->chunks = g_ptr_array_new_with_free_func(release_chunk);
    return table;
}

struct keyed_table *keyed_table_share(struct keyed_table *table) {
    return g_atomic_rc_box_acquire(table);
}

static void clear_table(void *table) {
    g_ptr_array_unref(((struct keyed_table *)table)->chunks);
}

void keyed_table_release(struct keyed_table *table) {
    g_atomic_rc_box_release_full(table, clear_table);
}

uint64_t keyed_hash_of_id(struct text id) {
    return hash_text(id);
}

static uint64_t first_hash(const struct keyed_table *table, size_t index) {
    return keyed_table_chunk(table, index)->rows.batch.positions[0];
}

size_t keyed_table_find(const struct keyed_table *table, uint64_t hash) {
    size_t low = 0, high = table->chunks->len;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(first_hash(table, middle) <= hash ? &low : &high) = middle;
    }
    return low;
}

static void add_chunk(struct keyed_table *table, struct keyed_chunk *chunk) {
    g_ptr_array_add(table->chunks, chunk);
    table->bytes += builder_bytes(&chunk->rows);
}

/* Here and below, a place is a pair of a hash and a row. */
static void append_places(struct builder *builder, const struct batch *from,
                          const struct pair *places, size_t count) {
    g_autofree uint32_t *rows = g_new(uint32_t, count);
    size_t first = builder->batch.count;
    for (size_t i = 0; i < count; i++)
        rows[i] = (uint32_t)places[i].value;
    builder_append(builder, from, rows, 0, count);
    for (size_t i = 0; i < count; i++)
        builder->batch.positions[first + i] = places[i].key;
}

static bool have_one_id(const struct batch *batch, int64_t row, int64_t other) {
    struct value id = column_value(batch, &batch->ids, (size_t)row),
                 other_id = column_value(batch, &batch->ids, (size_t)other);
    return id.tag == other_id.tag && (id.tag != VALUE_TEXT || text_equal(id.text, other_id.text));
}

/* Leaves the last place of each id, unless that deletes it. Returns how many there are. */
static size_t keep_newest(const struct batch *batch, struct pair *places, size_t count) {
    bool has_ends = false;
    for (size_t row = 0; row < batch->count; row++)
        has_ends |= batch->flags[row] & REPORT_END;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        bool is_gone = has_ends && (batch->flags[places[i].value] & REPORT_END);
        for (size_t later = i + 1; !is_gone && later < count && places[later].key == places[i].key;
             later++)
            is_gone = have_one_id(batch, places[i].value, places[later].value);
        places[kept] = places[i];
        kept += !is_gone;
    }
    return kept;
}

/* Makes chunks of about equal size from sorted places. Equal hashes stay together. */
static void add_rows(struct keyed_table *table, const struct batch *from, struct pair *places,
                     size_t count) {
    size_t row_bytes = builder_row_bytes(from->field_count) + from->heap.length / MAX(count, 1),
           most_rows = CLAMP(CHUNK_BYTES / row_bytes, 1, BATCH_ROWS);
    count = keep_newest(from, places, count);
    while (count > 0) {
        size_t length = count / ((count + most_rows - 1) / most_rows);
        while (length < count && places[length].key == places[length - 1].key)
            length++;
        struct keyed_chunk *chunk = g_atomic_rc_box_new0(struct keyed_chunk);
        builder_init(&chunk->rows, PART_ALL, length);
        append_places(&chunk->rows, from, places, length);
        add_chunk(table, chunk);
        places += length;
        count -= length;
    }
}

static void add_merged(struct keyed_table *table, const struct batch *old,
                       const struct batch *changes, const struct pair *changed, size_t count) {
    size_t total = old->count + count;
    struct builder both;
    builder_init(&both, PART_ALL, total);
    builder_append(&both, old, NULL, 0, old->count);
    append_places(&both, changes, changed, count);
    const uint64_t *hashes = both.batch.positions;
    g_autofree struct pair *places = g_new0(struct pair, total);
    for (size_t i = 0, next_old = 0, next_new = old->count; i < total; i++) {
        bool takes_old =
            next_new == total || (next_old < old->count && hashes[next_old] <= hashes[next_new]);
        size_t row = takes_old ? next_old++ : next_new++;
        places[i] = (struct pair){hashes[row], (int64_t)row};
    }
    add_rows(table, &both.batch, places, total);
    builder_destroy(&both);
}

struct keyed_table *keyed_table_with(const struct keyed_table *table, const struct batch *changes) {
    struct keyed_table *changed = keyed_table_new();
    g_autofree struct pair *places = g_new0(struct pair, changes->count);
    for (size_t row = 0; row < changes->count; row++) {
        struct value id = column_value(changes, &changes->ids, row);
        places[row] = (struct pair){id.tag == VALUE_TEXT ? keyed_hash_of_id(id.text)
                                                         : changes->positions[row],
                                    (int64_t)row};
    }
    pairs_sort(places, changes->count);
    if (table->chunks->len == 0)
        add_rows(changed, changes, places, changes->count);
    for (size_t index = 0, first = 0, end = 0; index < table->chunks->len; index++, first = end) {
        struct keyed_chunk *chunk = keyed_table_chunk(table, index);
        bool is_last = index + 1 == table->chunks->len;
        uint64_t last_hash = is_last ? UINT64_MAX : first_hash(table, index + 1) - 1;
        while (end < changes->count && places[end].key <= last_hash)
            end++;
        if (end == first)
            add_chunk(changed, g_atomic_rc_box_acquire(chunk));
        else
            add_merged(changed, &chunk->rows.batch, changes, places + first, end - first);
    }
    return changed;
}
