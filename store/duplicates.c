/* Only a suspect is ever hashed: a row that shares its time with a neighbour, or whose time a
 * stored block of its target covers. Reports that arrive in time order have none. */
#include "store/duplicates.h"

#include "core/hash.h"
#include "core/tally.h"
#include "store/fetcher.h"

struct search {
    const struct batch *rows;
    bool *is_suspect, *is_duplicate;
    size_t duplicate_count;
    struct tally
        distinct; /* Suspects plus one, by hash and by how many before them have that hash. */
    uint64_t hashes[BATCH_ROWS + BLOCK_MOST_ROWS];
};

static bool values_are_equal(struct value a, struct value b) {
    if (value_is_missing(&a) || value_is_missing(&b))
        return value_is_missing(&a) == value_is_missing(&b);
    if (a.tag != b.tag) {
        a = value_trim_zeros(a);
        b = value_trim_zeros(b);
    }
    return a.tag == b.tag &&
           (tag_is_in_heap(a.tag) ? text_equal(a.text, b.text) : a.number == b.number);
}

/* The other batch has the same fields in the same order, and may have more after them. */
static bool rows_are_equal(const struct batch *rows, size_t row, const struct batch *other,
                           size_t other_row) {
    bool are_equal = rows->times_ms[row] == other->times_ms[other_row] &&
                     load_word(&rows->points[row]) == load_word(&other->points[other_row]) &&
                     !((rows->flags[row] ^ other->flags[other_row]) & REPORT_END) &&
                     values_are_equal(column_value(rows, &rows->ids, row),
                                      column_value(other, &other->ids, other_row));
    for (size_t i = 0; are_equal && i < other->field_count; i++) {
        const struct column *theirs = &other->fields[i];
        are_equal = i < rows->field_count && rows->fields[i].tags[row] != VALUE_ABSENT
                        ? values_are_equal(column_value(rows, &rows->fields[i], row),
                                           column_value(other, theirs, other_row))
                        : theirs->tags[other_row] <= VALUE_NULL;
    }
    return are_equal;
}

static void hash_rows(struct search *search, const struct batch *batch) {
    for (size_t row = 0; row < batch->count; row++)
        search->hashes[row] =
            hash_word((uint64_t)batch->times_ms[row]) + load_word(&batch->points[row]);
    hash_column(batch, &batch->ids, search->hashes);
    for (size_t i = 0; i < MIN(batch->field_count, search->rows->field_count); i++)
        hash_add_present(batch, &batch->fields[i], i, search->hashes);
}

/* The suspect that equals a row which has been hashed, plus one; else zero, and `rivals` is set. */
static size_t find_equal(const struct search *search, const struct batch *batch, size_t row,
                         uint64_t *rivals) {
    size_t found;
    tally_prefetch(&search->distinct,
                   search->hashes[MIN(row + TALLY_PREFETCH_AHEAD, batch->count - 1)] | 1, 0);
    for (*rivals = 0;
         (found = (size_t)tally_get(&search->distinct, search->hashes[row] | 1, *rivals));
         ++*rivals)
        if (rows_are_equal(search->rows, found - 1, batch, row))
            break;
    return found;
}

static void mark_duplicate(struct search *search, size_t row) {
    search->duplicate_count += !search->is_duplicate[row];
    search->is_duplicate[row] = true;
}

static void copy_field_names(const struct batch *from, struct builder *to) {
    for (size_t i = 0; i < from->field_count; i++)
        builder_field(to, from->fields[i].name);
}

static void compare_suspects(struct search *search) {
    const struct batch *rows = search->rows;
    struct builder some;
    builder_init(&some, PART_REPORT, 1);
    copy_field_names(rows, &some);
    for (size_t next = 0; next < rows->count;) {
        uint32_t listed[BATCH_ROWS];
        size_t count = 0;
        for (; next < rows->count && count < BATCH_ROWS; count += search->is_suspect[next++])
            listed[count] = (uint32_t)next;
        builder_clear(&some);
        builder_append(&some, rows, listed, 0, count);
        hash_rows(search, &some.batch);
        for (size_t i = 0; i < count; i++) {
            uint64_t rivals;
            if (find_equal(search, &some.batch, i, &rivals))
                mark_duplicate(search, listed[i]);
            else
                tally_add(&search->distinct, search->hashes[i] | 1, rivals, listed[i] + 1);
        }
    }
    builder_destroy(&some);
}

/* The first row of a run that is not before the time. */
static size_t seek_time(const struct batch *rows, struct target_run run, int64_t time_ms) {
    size_t low = run.first, high = low + run.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (rows->times_ms[middle] < time_ms)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Returns which of the segment's blocks cover a row, or NULL if none does. Rows with no id are in
 * no order of time, so they are all suspects. */
static bool *find_covering_blocks(struct search *search, const GArray *runs,
                                  const struct segment *segment, int64_t nameless_first_ms,
                                  int64_t nameless_last_ms) {
    const struct batch *rows = search->rows;
    bool *covers = NULL;
    for (uint32_t i = 0, target = 0; i < runs->len; i++) {
        struct target_run run = g_array_index(runs, struct target_run, i);
        struct text id = target_run_id(rows, run);
        int64_t first_ms = id.length ? rows->times_ms[run.first] : nameless_first_ms,
                last_ms = id.length ? rows->times_ms[run.first + run.count - 1] : nameless_last_ms;
        if (first_ms > segment->facts.last_ms || last_ms < segment->facts.first_ms ||
            !segment_has_at(segment, target = segment_seek(segment, target, id), id))
            continue;
        size_t marked_to = run.first;
        EACH_REFERENCE (block, segment, target) {
            struct block_bounds bounds = key_bounds(segment->facts.week, &segment->keys[*block]);
            if (first_ms > bounds.last_ms || last_ms < bounds.first_ms)
                continue;
            size_t first = id.length ? seek_time(rows, run, bounds.first_ms) : run.first;
            size_t end =
                id.length ? seek_time(rows, run, bounds.last_ms + 1) : run.first + run.count;
            if (first == end)
                continue;
            for (size_t row = MAX(first, marked_to); row < end; row++)
                search->is_suspect[row] = true;
            marked_to = MAX(marked_to, end);
            covers = covers ? covers : g_new0(bool, segment->counts.key_count);
            covers[*block] = true;
        }
    }
    return covers;
}

static bool compare_stored(struct search *search, const struct segment *segment, const bool *covers,
                           struct error *error) {
    struct block_reader *reader = block_reader_new();
    struct fetcher *fetcher = fetcher_new();
    struct block_sink sink;
    const struct batch *stored = &sink.builder.batch;
    bool is_read = true;
    block_sink_init(&sink, PART_REPORT, NULL);
    copy_field_names(search->rows, &sink.builder);
    for (uint32_t block = 0; block < segment->counts.key_count; block++)
        if (covers[block])
            fetcher_expect(fetcher, block, segment, block);
    for (uint32_t block = 0; is_read && block < segment->counts.key_count; block++) {
        if (!covers[block])
            continue;
        builder_clear(&sink.builder);
        is_read = fetcher_open_block(fetcher, block, segment, block, reader, error) &&
                  segment_append(segment, 0, block, reader,
                                 (struct row_choice){NULL, reader->count}, 0, &sink, error);
        if (is_read)
            hash_rows(search, stored);
        for (size_t row = 0, found; is_read && row < stored->count; row++)
            if ((found = find_equal(search, stored, row, &(uint64_t){0})))
                mark_duplicate(search, found - 1);
    }
    block_sink_destroy(&sink);
    block_reader_free(reader);
    fetcher_free(fetcher);
    if (!is_read && !segment->blocks)
        error_prefix(error, "cannot store reports without comparing them with a sealed week "
                            "(nothing stored is lost, and an import can be repeated)");
    return is_read;
}

static void mark_ties(struct search *search, struct target_run run) {
    const int64_t *times_ms = search->rows->times_ms;
    for (size_t row = run.first + 1; row < run.first + run.count; row++)
        if (G_UNLIKELY(times_ms[row] == times_ms[row - 1]))
            search->is_suspect[row] = search->is_suspect[row - 1] = true;
}

bool duplicates_mark(const struct batch *rows, const GArray *runs, const struct history_view *view,
                     bool *is_duplicate, size_t *count, struct error *error) {
    g_autofree struct search *search = g_new(struct search, 1);
    g_autofree bool *is_suspect = g_new0(bool, rows->count);
    g_autoptr(GPtrArray) covering = g_ptr_array_new_with_free_func(g_free);
    int64_t nameless_first_ms = INT64_MAX, nameless_last_ms = INT64_MIN;
    search->rows = rows;
    search->is_suspect = is_suspect;
    search->is_duplicate = is_duplicate;
    search->duplicate_count = 0;
    search->distinct = (struct tally){0};
    for (size_t row = 0; row < rows->count && rows->ids.tags[row] == VALUE_ABSENT; row++) {
        nameless_first_ms = MIN(nameless_first_ms, rows->times_ms[row]);
        nameless_last_ms = MAX(nameless_last_ms, rows->times_ms[row]);
        is_suspect[row] = true;
    }
    for (guint i = 0; i < runs->len; i++)
        mark_ties(search, g_array_index(runs, struct target_run, i));
    for (guint i = 0; i < view->segments->len; i++)
        g_ptr_array_add(covering, find_covering_blocks(search, runs, view->segments->pdata[i],
                                                       nameless_first_ms, nameless_last_ms));
    if (memchr(is_suspect, true, rows->count))
        compare_suspects(search);
    bool is_read = true;
    for (guint i = 0; is_read && i < covering->len; i++)
        is_read = !covering->pdata[i] ||
                  compare_stored(search, view->segments->pdata[i], covering->pdata[i], error);
    *count = search->duplicate_count;
    tally_destroy(&search->distinct);
    return is_read;
}
