#include "store/event_repeats.h"

#include "core/hash.h"
#include "store/event_reader.h"

#include <inttypes.h>

struct event_repeats {
    GHashTable *counts; /* From a record's hash to how often it is still expected. */
    size_t left;
};

static void add_column(const struct batch *batch, const struct column *column, const char *name,
                       uint64_t *sums) {
    g_autofree uint64_t *hashes = g_new(uint64_t, batch->count);
    uint64_t name_hash = hash_text(text_of(name));
    for (size_t row = 0; row < batch->count; row++)
        hashes[row] = name_hash;
    hash_column(batch, column, hashes);
    for (size_t row = 0; row < batch->count; row++)
        sums[row] += column->tags[row] == VALUE_ABSENT ? 0 : hash_word(hashes[row]);
}

/* A sum, since batches differ in which fields they have and in what order. The caller frees it. */
static uint64_t *hash_records(const struct batch *batch) {
    uint64_t *sums = g_new0(uint64_t, batch->count);
    if ((batch->parts & PART_REPORT) == PART_REPORT) {
        for (size_t row = 0; row < batch->count; row++)
            sums[row] = hash_word(hash_word((uint64_t)batch->times_ms[row]) +
                                  load_word(&batch->points[row]));
        add_column(batch, &batch->ids, "id", sums);
    }
    for (size_t i = 0; i < batch->field_count; i++)
        if (strcmp(batch->fields[i].name, EVENT_NUMBER_FIELD) != 0)
            add_column(batch, &batch->fields[i], batch->fields[i].name, sums);
    return sums;
}

static size_t count_of(const struct event_repeats *repeats, uint64_t hash) {
    return GPOINTER_TO_SIZE(g_hash_table_lookup(repeats->counts, GSIZE_TO_POINTER(hash)));
}

static void set_count(struct event_repeats *repeats, uint64_t hash, size_t count) {
    g_hash_table_insert(repeats->counts, GSIZE_TO_POINTER(hash), GSIZE_TO_POINTER(count));
}

struct event_repeats *event_repeats_load(const char *data_folder, uint64_t after, uint64_t last,
                                         void (*beat)(void *context), void *context,
                                         struct error *error) {
    g_autoptr(owned_event_reader) reader =
        event_reader_new(data_folder, last - MIN(last - after, EVENT_REPEATS_MOST), NULL);
    struct event_repeats *repeats = g_new(struct event_repeats, 1);
    *repeats = (struct event_repeats){g_hash_table_new(NULL, NULL)};
    for (struct event_run run; event_reader_place(reader) < last; beat(context)) {
        if (!event_reader_next(reader, last - event_reader_place(reader), &run, error)) {
            event_repeats_free(repeats);
            return NULL;
        }
        if (!run.batch)
            break;
        g_autofree uint64_t *hashes = hash_records(run.batch);
        for (size_t row = 0; !run.missing && row < run.batch->count; row++, repeats->left++)
            set_count(repeats, hashes[row], count_of(repeats, hashes[row]) + 1);
    }
    if (repeats->left < last - after)
        log_line("%" PRIu64 " old events cannot be recognised, and may be logged a second time",
                 last - after - repeats->left);
    return repeats;
}

void event_repeats_free(struct event_repeats *repeats) {
    if (repeats)
        g_hash_table_unref(repeats->counts);
    g_free(repeats);
}

size_t event_repeats_sift(struct event_repeats *repeats, const struct batch *batch,
                          uint32_t *rows) {
    g_autofree uint64_t *hashes = hash_records(batch);
    size_t count = 0;
    for (size_t row = 0; row < batch->count; row++) {
        size_t expected = count_of(repeats, hashes[row]);
        if (expected > 0)
            set_count(repeats, hashes[row], expected - 1);
        else
            rows[count++] = (uint32_t)row;
    }
    repeats->left -= batch->count - count;
    return count;
}

size_t event_repeats_left(const struct event_repeats *repeats) {
    return repeats->left;
}
