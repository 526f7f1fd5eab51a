#include "bolts/join/row_table.h"

#include "core/array.h"
#include "core/time.h"

enum {
    MOST_TRIES = 64 * BATCH_ROWS /* Of rows with the right key, in one piece of a job. */
};

struct row_table {
    const struct join_config *config;
    struct coupler *coupler;
    unsigned side;
    struct builder rows;
    bool has_track; /* Some row has an id or a time. */
    struct key_table *keys;
    /* A key's rows form a ring, so that its last row leads to its first. */
    GArray *last_rows, *next_rows;
    GArray *matched, *numbers;

    struct {
        const struct batch *batch; /* NULL for unmatched rows. */
        bool *matched, keeps_unmatched;
        int64_t before_ms;
        size_t row, end;
        uint32_t tried; /* The last of the table's rows for `row`, or NO_FEATURE. */
    } job;
    struct matches matches; /* Their features are the table's rows. */
};

static void start_empty(struct row_table *table, unsigned parts) {
    builder_init(&table->rows, parts, 1);
    table->keys = join_keys_new_table(&table->config->keys);
    table->last_rows = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    table->next_rows = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    table->matched = g_array_new(FALSE, TRUE, sizeof(bool));
}

static void release_rows(struct row_table *table) {
    builder_destroy(&table->rows);
    key_table_free(table->keys);
    g_array_unref(table->last_rows);
    g_array_unref(table->next_rows);
    g_array_unref(table->matched);
}

struct row_table *row_table_new(const struct join_config *config, unsigned side, unsigned parts,
                                struct coupler *coupler) {
    struct row_table *table = g_new(struct row_table, 1);
    *table = (struct row_table){config, coupler, side,
                                .numbers = g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    start_empty(table, parts);
    return table;
}

void row_table_free(struct row_table *table) {
    release_rows(table);
    g_array_unref(table->numbers);
    matches_destroy(&table->matches);
    g_free(table);
}

void row_table_add(struct row_table *table, const struct batch *batch, const bool *matched) {
    uint32_t first = (uint32_t)table->rows.batch.count, known = table->last_rows->len;
    uint32_t *numbers = array_resize(table->numbers, batch->count);
    if (batch->count == 0)
        return;
    key_table_number(table->keys, batch, join_key_names(&table->config->keys, table->side),
                     numbers);
    uint32_t *last = array_resize(table->last_rows, key_table_count(table->keys));
    uint32_t *next = array_resize(table->next_rows, first + batch->count);
    for (uint32_t i = 0; i < batch->count; i++) {
        uint32_t row = first + i, key = numbers[i];
        if (key == known)
            next[row] = last[known++] = row;
        next[row] = next[last[key]];
        next[last[key]] = row;
        last[key] = row;
    }
    builder_append(&table->rows, batch, NULL, 0, batch->count);
    if (matched)
        g_array_append_vals(table->matched, matched, (guint)batch->count);
    else
        g_array_set_size(table->matched, first + (guint)batch->count);
    for (size_t i = 0;
         (table->rows.batch.parts & PART_TRACK) && !table->has_track && i < batch->count; i++)
        table->has_track = batch->ids.tags[i] != VALUE_ABSENT || batch->times_ms[i] != TIME_NONE;
}

void row_table_clear(struct row_table *table) {
    unsigned parts = table->rows.batch.parts;
    release_rows(table);
    start_empty(table, parts);
}

void row_table_drop_before(struct row_table *table, int64_t time_ms) {
    const struct batch *rows = &table->rows.batch;
    g_autofree uint32_t *kept = g_new(uint32_t, rows->count);
    g_autofree bool *matched = g_new(bool, rows->count);
    size_t count = 0;
    for (uint32_t row = 0; row < rows->count; row++) {
        kept[count] = row;
        matched[count] = row_table_matched(table)[row];
        count += rows->times_ms[row] >= time_ms;
    }
    if (count == rows->count)
        return;
    struct builder rest;
    builder_init(&rest, rows->parts, 1);
    builder_append(&rest, rows, kept, 0, count);
    row_table_clear(table);
    row_table_add(table, &rest.batch, matched);
    builder_destroy(&rest);
}

const struct builder *row_table_rows(const struct row_table *table) {
    return &table->rows;
}

const bool *row_table_matched(const struct row_table *table) {
    return (const bool *)table->matched->data;
}

size_t row_table_key_count(const struct row_table *table) {
    return table->last_rows->len;
}

size_t row_table_bytes(const struct row_table *table) {
    const struct batch *rows = &table->rows.batch;
    size_t columns = rows->field_count + !!(rows->parts & PART_TRACK);
    size_t row_bytes = columns * (sizeof *rows->ids.tags + sizeof *rows->ids.cells) +
                       sizeof(uint32_t) + sizeof(bool);
    for (size_t i = 0; i < BATCH_ARRAY_COUNT; i++)
        row_bytes += rows->parts & batch_arrays[i].part ? batch_arrays[i].row_bytes : 0;
    return rows->count * row_bytes + rows->heap.length + key_table_bytes(table->keys) +
           table->last_rows->len * sizeof(uint32_t);
}

size_t row_table_peak_bytes(const struct row_table *table) {
    return row_table_bytes(table) + key_table_bytes(table->keys);
}

void row_table_start_pairs(struct row_table *table, const struct batch *batch, bool *matched,
                           bool keeps_unmatched) {
    key_table_find(table->keys, batch, join_key_names(&table->config->keys, !table->side),
                   array_resize(table->numbers, batch->count));
    table->job.batch = batch;
    table->job.matched = matched;
    table->job.keeps_unmatched = keeps_unmatched;
    table->job.row = 0;
    table->job.end = batch->count;
    table->job.tried = NO_FEATURE;
}

void row_table_start_unmatched(struct row_table *table, int64_t before_ms) {
    table->job.batch = NULL;
    table->job.before_ms = before_ms;
    table->job.row = 0;
    table->job.end = join_keeps_unmatched(table->config, table->side) ? table->rows.batch.count : 0;
}

static bool are_close(int64_t a_ms, int64_t b_ms, int64_t within_ms) {
    return a_ms != TIME_NONE && b_ms != TIME_NONE && ABS(a_ms - b_ms) <= within_ms;
}

/* While no two rows share a key, a key's number is its row. */
static void find_only_pairs(struct row_table *table) {
    const uint32_t *numbers = (const void *)table->numbers->data;
    for (size_t row = 0; row < table->job.end; row++) {
        bool is_match = numbers[row] != KEY_NONE;
        matches_add_if(&table->matches,
                       is_match | (table->job.keeps_unmatched & !table->job.matched[row]), row,
                       is_match ? numbers[row] : NO_FEATURE, 0);
        table->job.matched[row] |= is_match;
    }
    table->job.row = table->job.end;
}

static void find_pairs(struct row_table *table) {
    const uint32_t *numbers = (const void *)table->numbers->data;
    const uint32_t *last = (const void *)table->last_rows->data;
    const uint32_t *next = (const void *)table->next_rows->data;
    int64_t within_ms = table->config->within_ms;
    size_t row = table->job.row;
    uint32_t tried = table->job.tried;
    for (int tries = 0;
         row < table->job.end && table->matches.count < BATCH_ROWS && tries < MOST_TRIES; tries++) {
        uint32_t key = numbers[row];
        if (key != KEY_NONE) {
            tried = next[tried == NO_FEATURE ? last[key] : tried];
            bool is_match =
                within_ms < 0 || are_close(table->job.batch->times_ms[row],
                                           table->rows.batch.times_ms[tried], within_ms);
            matches_add_if(&table->matches, is_match, row, tried, 0);
            table->job.matched[row] |= is_match;
            if (tried != last[key])
                continue;
        }
        matches_add_if(&table->matches, table->job.keeps_unmatched & !table->job.matched[row], row,
                       NO_FEATURE, 0);
        tried = NO_FEATURE;
        row++;
    }
    table->job.row = row;
    table->job.tried = tried;
}

static void find_unmatched(struct row_table *table) {
    int64_t before_ms = table->job.before_ms;
    for (; table->job.row < table->job.end && table->matches.count < BATCH_ROWS; table->job.row++) {
        size_t row = table->job.row;
        if (!row_table_matched(table)[row] &&
            (before_ms == INT64_MAX || table->rows.batch.times_ms[row] < before_ms))
            matches_add(&table->matches, row, (uint32_t)row, 0);
    }
}

static void find_more(struct row_table *table) {
    const struct matches *matches = &table->matches;
    if (!table->job.batch)
        find_unmatched(table);
    else if (table->last_rows->len == table->next_rows->len && table->config->within_ms < 0)
        find_only_pairs(table);
    else
        find_pairs(table);
    for (size_t i = 0; join_keeps_unmatched(table->config, table->side) && i < matches->count; i++)
        if (matches->features[i] != NO_FEATURE)
            g_array_index(table->matched, bool, matches->features[i]) = true;
}

bool row_table_emit(struct row_table *table) {
    struct matches *matches = &table->matches;
    if (matches->count == 0 && table->job.row < table->job.end)
        find_more(table);
    if (matches->count > 0) {
        struct batch rows = table->rows.batch;
        struct picks sides[MOST_SIDES];
        /* So that plain records do not pay for the ids and times that they lack. */
        if (table->side == SIDE_RIGHT && !table->has_track)
            rows.parts &= ~(unsigned)PART_TRACK;
        sides[table->side] = (struct picks){&rows, matches->features + matches->first};
        sides[!table->side] = (struct picks){table->job.batch, matches->rows + matches->first};
        matches_note_emitted(matches,
                             coupler_emit(table->coupler, sides[SIDE_LEFT], sides[SIDE_RIGHT],
                                          matches->count - matches->first));
    }
    return matches->count > 0 || table->job.row < table->job.end;
}
