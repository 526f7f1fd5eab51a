#include "store/history_add.h"

#include "core/names.h"
#include "store/duplicates.h"
#include "store/segment_writer.h"

#include <unistd.h>

/* What the new rows span. */
struct reach {
    int64_t first_ms, last_ms; /* Of the timed ones. */
    bool has_untimed;
    unsigned first_group, last_group;
};

WIDE_LOOP static void reach_times(struct reach *reach, const int64_t *times_ms, size_t count) {
    int64_t least_ms = INT64_MAX, first_ms = INT64_MAX, last_ms = INT64_MIN;
    for (size_t row = 0; row < count; row++) {
        least_ms = MIN(least_ms, times_ms[row]);
        first_ms = MIN(first_ms, times_ms[row] == TIME_NONE ? INT64_MAX : times_ms[row]);
        last_ms = MAX(last_ms, times_ms[row]);
    }
    *reach = (struct reach){first_ms, last_ms, least_ms == TIME_NONE, UINT8_MAX};
}

static bool overlaps_in_time(const void *context, const struct segment_facts *facts) {
    const struct reach *reach = context;
    return facts->week == WEEK_UNTIMED
               ? reach->has_untimed
               : facts->first_ms <= reach->last_ms && reach->first_ms <= facts->last_ms;
}

static bool overlaps(const void *context, const struct segment_facts *facts) {
    const struct reach *reach = context;
    return facts->first_group <= reach->last_group && reach->first_group <= facts->last_group &&
           overlaps_in_time(reach, facts);
}

static bool remove_duplicates(struct history *history, struct builder *rows, GArray *runs,
                              const struct reach *reach, uint64_t *duplicates,
                              struct error *error) {
    g_autofree bool *is_duplicate = g_new0(bool, rows->batch.count);
    struct history_view view;
    size_t count = 0;
    bool are_known =
        history_view_open(&view, history, (struct segment_test){reach, overlaps}, error) &&
        duplicates_mark(&rows->batch, runs, &view, is_duplicate, &count, error);
    history_view_close(&view);
    /* Or a long import would come to hold the keys of all that it has stored. */
    history_keep_open(history, (struct segment_test){reach, overlaps_in_time});
    if (are_known && count > 0) {
        remove_marked_rows(rows, runs, is_duplicate);
        *duplicates += count;
    }
    return are_known;
}

/* Returns a writer for each week. */
static GHashTable *encode(const struct batch *batch, const GArray *runs,
                          struct block_writer *blocks) {
    GHashTable *writers = g_hash_table_new_full(NULL, NULL, NULL, segment_writer_free);
    for (guint i = 0; i < runs->len; i++)
        for (struct target_run rest = g_array_index(runs, struct target_run, i); rest.count > 0;) {
            int32_t week = bin_of(batch->times_ms[rest.first]);
            struct target_run run = {
                rest.first,
                bin_of(batch->times_ms[rest.first + rest.count - 1]) == week ? rest.count : 1};
            while (run.count < rest.count && bin_of(batch->times_ms[run.first + run.count]) == week)
                run.count++;
            struct segment_writer *writer = g_hash_table_lookup(writers, GINT_TO_POINTER(week));
            if (!writer)
                g_hash_table_insert(writers, GINT_TO_POINTER(week),
                                    writer = segment_writer_new(week, blocks));
            segment_writer_add(writer, batch, run);
            rest = (struct target_run){rest.first + run.count, rest.count - run.count};
        }
    return writers;
}

static bool write_segments(struct history *history, const struct batch *batch, const GArray *runs,
                           struct error *error) {
    struct block_writer *blocks = block_writer_new();
    g_autoptr(GHashTable) writers = encode(batch, runs, blocks);
    g_autoptr(GArray) added = g_array_new(FALSE, FALSE, sizeof(struct segment_facts));
    g_autoptr(GPtrArray) fields = names_new();
    GHashTableIter each;
    void *writer;
    bool are_written = true;
    for (g_hash_table_iter_init(&each, writers);
         are_written && g_hash_table_iter_next(&each, NULL, &writer);) {
        struct segment_facts facts;
        segment_writer_leave_batch(writer);
        are_written = segment_writer_finish(writer, history_folder(history), &facts, error);
        facts.written_ms = clock_wall_ms();
        g_array_append_vals(added, &facts, are_written);
    }
    block_writer_free(blocks);
    for (size_t i = 0; i < batch->field_count; i++)
        if (column_is_used(&batch->fields[i], batch->count))
            g_ptr_array_add(fields, (void *)batch->fields[i].name);
    return are_written && history_change(history,
                                         (struct manifest_change){.added = (void *)added->data,
                                                                  .added_count = added->len,
                                                                  .fields = (void *)fields->pdata},
                                         error);
}

bool history_add(struct history *history, struct builder *rows, uint64_t *duplicates,
                 struct error *error) {
    if (rows->batch.count == 0)
        return true;
    g_autoptr(GArray) runs = order_by_target(rows);
    struct reach reach;
    reach_times(&reach, rows->batch.times_ms, rows->batch.count);
    for (guint i = 0; i < runs->len; i++) {
        unsigned group = target_run_group(&rows->batch, g_array_index(runs, struct target_run, i));
        reach.first_group = MIN(reach.first_group, group);
        reach.last_group = MAX(reach.last_group, group);
    }
    int groups = history_lock(history, LOCK_FIRST_GROUP + (int)reach.first_group,
                              LOCK_FIRST_GROUP + (int)reach.last_group, LOCK_WAIT, error);
    int adding =
        groups >= 0 ? history_lock(history, LOCK_ADDING, LOCK_ADDING, LOCK_SHARE, error) : -1;
    bool is_added = adding >= 0 &&
                    remove_duplicates(history, rows, runs, &reach, duplicates, error) &&
                    (rows->batch.count == 0 || write_segments(history, &rows->batch, runs, error));
    close(adding);
    close(groups);
    return is_added;
}
