#include "bolts/grid/row_store.h"

#include "core/limits.h"
#include "core/pages.h"
#include "core/pairs.h"
#include "formats/packed.h"

enum {
    PREFETCH_AHEAD = 32,
    ROW_BITS = 24, /* Stored, in places. */
    BLOCK_NUMBERS = 64,
    MODERATE_BYTES = 1 << 20,
    CHUNK_OVERHEAD_BYTES = 256,
    SLACK_BYTES = 1 << 20,
    /* The work of one compaction, in rows looked at. */
    WORK_PER_CHUNK = 16,
    WORK_PER_NEW_ROW = 4,
    LEAST_WORK = 4 * BATCH_ROWS,
};

/* One block: this, a packed batch of fields, and the numbers. */
struct chunk {
    size_t used_rows, row_bytes, bytes;
    uint64_t place; /* Of its first row, in the last save. */
    /* The column, or NULL, that this numbered call of row_store_copy_field() looked up. */
    uint64_t field_copy;
    const struct column *field;
    GList link;
    struct packed_view view;
    uint32_t *numbers; /* A row is in use only if its number's entry points back to it. */
};

struct entry {
    struct chunk *chunk; /* NULL for no fields. */
    uint64_t stamp;      /* The version, above the row. Bit-fields would stall each store. */
};

static inline struct entry entry_of(struct chunk *chunk, size_t row, uint64_t version) {
    return (struct entry){chunk, version << ROW_BITS | row};
}

static inline uint32_t row_of(struct entry entry) {
    return entry.stamp % (1 << ROW_BITS);
}

static inline uint64_t version_of(struct entry entry) {
    return entry.stamp >> ROW_BITS;
}

struct row_store {
    struct entry *entries;
    uint64_t *block_versions; /* The newest of each block of entries, so that few need be read. */
    size_t room;
    GQueue chunks;
    /* Restored chunks whose rows are still being taken. They count one more row as used, and are
     * not yet in the queue. */
    GPtrArray *restored;
    size_t held_bytes, used_bytes;
    uint64_t version, changed_version, forgotten_version;
    uint64_t field_copies;
};

struct row_store *row_store_new(void) {
    struct row_store *store = g_new(struct row_store, 1);
    *store = (struct row_store){.restored = g_ptr_array_new(), .version = 1};
    return store;
}

static void free_chunk(struct row_store *store, struct chunk *chunk) {
    g_queue_unlink(&store->chunks, &chunk->link);
    store->held_bytes -= chunk->bytes;
    packed_view_destroy(&chunk->view);
    g_free(chunk);
}

static size_t blocks_of(size_t numbers) {
    return (numbers + BLOCK_NUMBERS - 1) / BLOCK_NUMBERS;
}

void row_store_set_room(struct row_store *store, size_t room) {
    store->entries = pages_resize(store->entries, store->room * sizeof *store->entries,
                                  room * sizeof *store->entries);
    store->block_versions =
        pages_resize(store->block_versions, blocks_of(store->room) * sizeof(uint64_t),
                     blocks_of(room) * sizeof(uint64_t));
    store->room = room;
}

/* Its numbers are yet to be set. NULL if the batch has no fields. */
static struct chunk *make_chunk(struct row_store *store, const struct batch *batch,
                                size_t used_rows) {
    if (batch->field_count == 0 || batch->count == 0)
        return NULL;
    size_t packed_bytes = packed_size(batch, PART_FIELDS),
           bytes = packed_bytes + batch->count * sizeof(uint32_t);
    struct chunk *chunk = g_malloc(sizeof *chunk + bytes);
    char *packed = (char *)(chunk + 1);
    *chunk = (struct chunk){used_rows, bytes / batch->count, bytes + CHUNK_OVERHEAD_BYTES,
                            .link = {chunk}, .numbers = (void *)(packed + packed_bytes)};
    packed_write(batch, PART_FIELDS, packed);
    struct error error;
    if (!packed_open(&chunk->view, (struct text){packed, packed_bytes}, &error))
        g_error("%s", error.message);
    store->held_bytes += chunk->bytes;
    store->used_bytes += chunk->used_rows * chunk->row_bytes;
    return chunk;
}

/* All its rows count as used, until they are released. */
static struct chunk *add_chunk(struct row_store *store, const struct batch *batch,
                               const uint32_t *numbers) {
    struct chunk *chunk = make_chunk(store, batch, batch->count);
    if (chunk) {
        memcpy(chunk->numbers, numbers, batch->count * sizeof *numbers);
        g_queue_push_tail_link(&store->chunks, &chunk->link);
    }
    return chunk;
}

static inline void release_rows(struct row_store *store, struct chunk *chunk, size_t count) {
    if (!chunk || count == 0)
        return;
    store->used_bytes -= count * chunk->row_bytes;
    if ((chunk->used_rows -= count) == 0)
        free_chunk(store, chunk);
}

static void settle_restored(struct row_store *store) {
    for (guint i = 0; i < store->restored->len; i++) {
        struct chunk *chunk = store->restored->pdata[i];
        if (chunk)
            g_queue_push_tail_link(&store->chunks, &chunk->link);
        release_rows(store, chunk, 1);
    }
    g_ptr_array_set_size(store->restored, 0);
}

void row_store_free(struct row_store *store) {
    if (!store)
        return;
    settle_restored(store);
    while (store->chunks.head)
        free_chunk(store, store->chunks.head->data);
    g_ptr_array_unref(store->restored);
    row_store_set_room(store, 0);
    g_free(store);
}

void row_store_copy(const struct row_store *store, const uint32_t *numbers, size_t count,
                    struct builder *builder) {
    struct batch *batch = &builder->batch;
    count = MIN(count, BATCH_ROWS);
    builder_make_room(builder, count);
    while (batch->count < count && builder_bytes(builder) < MODERATE_BYTES) {
        const struct chunk *chunk = store->entries[numbers[batch->count]].chunk;
        uint32_t rows[BATCH_ROWS];
        size_t length = 0;
        for (const uint32_t *number = numbers + batch->count;
             number < numbers + count && store->entries[*number].chunk == chunk; number++)
            rows[length++] = row_of(store->entries[*number]);
        if (!chunk)
            batch->count += length;
        else if (batch->count > 0 &&
                 batch->field_count + chunk->view.batch.field_count > LIMIT_FIELDS)
            break;
        else
            builder_append(builder, &chunk->view.batch, rows, 0, length);
    }
}

size_t row_store_copy_field(struct row_store *store, const uint32_t *numbers, size_t count,
                            const char *name, struct builder *builder) {
    size_t index = builder_field(builder, name), text_bytes = 0;
    struct column to = builder->batch.fields[index];
    uint64_t field_copy = ++store->field_copies;
    for (size_t i = 0; i < count; i++) {
        struct entry entry = store->entries[numbers[i]];
        struct chunk *chunk = entry.chunk;
        if (chunk && chunk->field_copy != field_copy) {
            chunk->field_copy = field_copy;
            chunk->field = batch_field(&chunk->view.batch, name);
        }
        const struct column *from = chunk ? chunk->field : NULL;
        unsigned tag = from ? from->tags[row_of(entry)] : VALUE_ABSENT;
        uint64_t cell = from ? from->cells[row_of(entry)] : 0;
        to.tags[i] = (uint8_t)tag;
        to.cells[i] = cell;
        if (!from || !tag_is_in_heap(tag))
            continue;
        struct text text = heap_text(&chunk->view.batch, cell);
        to.cells[i] = builder_store(builder, text);
        if ((text_bytes += text.length) >= MODERATE_BYTES)
            return i + 1;
    }
    return count;
}

static void move_to_new_chunks(struct row_store *store, const uint32_t *numbers, size_t count) {
    struct builder builder;
    builder_init(&builder, PART_FIELDS, MIN(count, BATCH_ROWS));
    for (const uint32_t *end = numbers + count; numbers < end; builder_reset(&builder)) {
        row_store_copy(store, numbers, (size_t)(end - numbers), &builder);
        struct chunk *chunk = add_chunk(store, &builder.batch, numbers);
        for (size_t row = 0; row < builder.batch.count; row++) {
            struct entry *entry = &store->entries[*numbers++];
            release_rows(store, entry->chunk, 1);
            *entry = entry_of(chunk, row, version_of(*entry));
        }
    }
    builder_destroy(&builder);
}

static void list_used_rows(const struct row_store *store, const struct chunk *chunk,
                           GArray *numbers) {
    size_t start = numbers->len, count = chunk->view.batch.count;
    g_array_set_size(numbers, (guint)(start + chunk->used_rows));
    uint32_t *next = &g_array_index(numbers, uint32_t, start), *end = next + chunk->used_rows;
    for (size_t row = 0; next < end; row++) {
        __builtin_prefetch(&store->entries[chunk->numbers[MIN(row + PREFETCH_AHEAD, count - 1)] &
                                           (store->room - 1)]);
        const struct entry *entry = &store->entries[chunk->numbers[row] & (store->room - 1)];
        *next = chunk->numbers[row];
        next += entry->chunk == chunk && row_of(*entry) == row;
    }
}

static bool is_wasteful(size_t held_bytes, size_t used_bytes) {
    return held_bytes > 2 * used_bytes;
}

/* It goes round the chunks from the oldest, which have had longest to empty. */
static void compact(struct row_store *store, size_t most_work) {
    if (!is_wasteful(store->held_bytes, store->used_bytes + SLACK_BYTES))
        return;
    g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    size_t work = 0;
    for (guint left = store->chunks.length; left > 0 && work < most_work; left--) {
        GList *link = g_queue_pop_head_link(&store->chunks);
        const struct chunk *chunk = link->data;
        g_queue_push_tail_link(&store->chunks, link);
        work += WORK_PER_CHUNK;
        if (!is_wasteful(chunk->bytes, chunk->used_rows * chunk->row_bytes))
            continue;
        list_used_rows(store, chunk, numbers);
        work += chunk->view.batch.count + chunk->used_rows * chunk->row_bytes / WORK_PER_CHUNK;
    }
    move_to_new_chunks(store, (void *)numbers->data, numbers->len);
}

static void put_whole(struct row_store *store, const struct batch *batch, const uint32_t *numbers) {
    struct entry *entries = store->entries;
    struct chunk *chunk = add_chunk(store, batch, numbers), *old = NULL;
    size_t count = batch->count, mask = store->room - 1, unused = 0, old_rows = 0;
    uint64_t version = store->changed_version = store->version, *blocks = store->block_versions;
    for (size_t row = 0; row < count; row++) {
        __builtin_prefetch(&entries[numbers[MIN(row + PREFETCH_AHEAD, count - 1)] & mask], 1);
        bool is_used = numbers[row] < ROW_DROPS;
        unused += !is_used;
        if (G_UNLIKELY(numbers[row] == ID_REFUSED))
            continue;
        uint32_t number = numbers[row] & ~ROW_DROPS;
        struct entry *entry = &entries[number];
        blocks[number / BLOCK_NUMBERS] = version;
        /* Targets tend to report in the order in which they did before. */
        if (entry->chunk != old) {
            release_rows(store, old, old_rows);
            old = entry->chunk;
            old_rows = 0;
        }
        old_rows++;
        *entry = entry_of(is_used ? chunk : NULL, row, version);
    }
    if (old == chunk)
        unused += old_rows;
    else
        release_rows(store, old, old_rows);
    release_rows(store, chunk, unused);
}

void row_store_put(struct row_store *store, const struct batch *batch, const uint32_t *numbers) {
    if (batch->field_count <= LIMIT_PACKED_FIELDS) {
        put_whole(store, batch, numbers);
    } else {
        /* No checkpoint could hold so many fields in one batch. */
        struct builder single;
        builder_init(&single, PART_FIELDS, 1);
        for (size_t row = 0; row < batch->count; row++, builder_reset(&single)) {
            builder_append(&single, batch, NULL, row, 1);
            struct batch fitting = single.batch;
            fitting.field_count = MIN(fitting.field_count, LIMIT_PACKED_FIELDS);
            put_whole(store, &fitting, numbers + row);
        }
        builder_destroy(&single);
    }
    compact(store, LEAST_WORK + WORK_PER_NEW_ROW * batch->count);
}

void row_store_drop(struct row_store *store, uint32_t number) {
    release_rows(store, store->entries[number].chunk, 1);
    store->entries[number] = entry_of(NULL, 0, store->changed_version = store->version);
    store->block_versions[number / BLOCK_NUMBERS] = store->version;
}

void row_store_retain(struct row_store *store, const bool *kept, size_t count) {
    uint32_t kept_count = 0;
    memset(store->block_versions, 0, blocks_of(count) * sizeof *store->block_versions);
    for (size_t number = 0; number < count; number++) {
        struct entry entry = store->entries[number];
        if (!kept[number]) {
            store->forgotten_version = MAX(store->forgotten_version, version_of(entry));
            continue;
        }
        if (entry.chunk)
            entry.chunk->numbers[row_of(entry)] = kept_count;
        uint64_t *block_version = &store->block_versions[kept_count / BLOCK_NUMBERS];
        *block_version = MAX(*block_version, version_of(entry));
        store->entries[kept_count++] = entry;
    }
    memset(store->entries + kept_count, 0, (count - kept_count) * sizeof *store->entries);
}

size_t row_store_bytes(const struct row_store *store, uint32_t number) {
    return store->entries[number].chunk ? store->entries[number].chunk->row_bytes : 0;
}

void row_store_arrange(const struct row_store *store, uint32_t *numbers, size_t count) {
    g_autofree struct pair *places = g_new(struct pair, count);
    for (size_t i = 0; i < count; i++)
        places[i] = (struct pair){(uintptr_t)store->entries[numbers[i]].chunk >> 6, numbers[i]};
    pairs_sort(places, count);
    for (size_t i = 0; i < count; i++)
        numbers[i] = (uint32_t)places[i].value;
}

/* A stored batch may not do that. */
static bool shares_text(const struct batch *batch) {
    size_t bytes = 0;
    for (size_t i = 0; batch->heap.length > 0 && i < batch->field_count; i++)
        for (size_t row = 0; row < batch->count; row++)
            if (tag_is_in_heap(batch->fields[i].tags[row]))
                bytes += heap_text(batch, batch->fields[i].cells[row]).length;
    return bytes > batch->heap.length;
}

void row_store_save(struct row_store *store, struct snapshot *snapshot, unsigned kind) {
    uint64_t place = 0;
    settle_restored(store);
    for (const GList *link = store->chunks.head; link; link = link->next) {
        struct chunk *chunk = link->data;
        const struct batch *batch = &chunk->view.batch;
        chunk->place = place += 1 << ROW_BITS;
        if (!shares_text(batch)) {
            snapshot_add_batch(snapshot, kind, REACH_EVERY_TASK, batch);
            continue;
        }
        struct builder copy;
        builder_init(&copy, PART_FIELDS, batch->count);
        builder_append(&copy, batch, NULL, 0, batch->count);
        snapshot_add_batch(snapshot, kind, REACH_EVERY_TASK, &copy.batch);
        builder_destroy(&copy);
    }
}

uint64_t row_store_place(const struct row_store *store, uint32_t number) {
    const struct entry *entry = &store->entries[number];
    return entry->chunk ? entry->chunk->place | row_of(*entry) : 0;
}

void row_store_end_save(struct snapshot *snapshot, unsigned kind) {
    snapshot_add_bytes(snapshot, kind, REACH_EVERY_TASK, text_of(""));
}

bool row_store_restore(struct row_store *store, struct piece piece) {
    if (!piece.batch) {
        settle_restored(store);
        return piece.bytes.length == 0;
    }
    if (piece.batch->parts != PART_FIELDS || piece.batch->count >> ROW_BITS)
        return false;
    struct chunk *chunk = make_chunk(store, piece.batch, 1);
    for (size_t row = 0; chunk && row < piece.batch->count; row++)
        chunk->numbers[row] = ID_REFUSED;
    g_ptr_array_add(store->restored, chunk);
    return true;
}

bool row_store_restore_place(struct row_store *store, uint32_t number, uint64_t place) {
    uint64_t index = (place >> ROW_BITS) - 1, row = place % (1 << ROW_BITS);
    row_store_drop(store, number);
    if (index >= store->restored->len)
        return place == 0;
    struct chunk *chunk = store->restored->pdata[index];
    if (!chunk)
        return true;
    if (row >= chunk->view.batch.count || chunk->numbers[row] != ID_REFUSED)
        return false;
    chunk->numbers[row] = number;
    chunk->used_rows++;
    store->used_bytes += chunk->row_bytes;
    store->entries[number] = entry_of(chunk, row, store->version);
    return true;
}

uint64_t row_store_mark(struct row_store *store) {
    return store->version++;
}

bool row_store_has_forgotten(const struct row_store *store, uint64_t mark) {
    return store->forgotten_version > mark;
}

bool row_store_has_changed(const struct row_store *store, uint64_t mark) {
    return store->changed_version > mark;
}

uint32_t row_store_last_changed(const struct row_store *store, uint64_t mark, size_t end) {
    for (size_t block = blocks_of(end); block-- > 0;) {
        if (store->block_versions[block] <= mark)
            continue;
        for (end = MIN(end, (block + 1) * BLOCK_NUMBERS); end > block * BLOCK_NUMBERS;)
            if (version_of(store->entries[--end]) > mark)
                return (uint32_t)end;
    }
    return ID_REFUSED;
}
