#include "store/by_target.h"

#include "core/hash.h"
#include "core/id_table.h"
#include "core/pages.h"
#include "core/pairs.h"
#include "core/row_order.h"
#include "store/segment.h"

struct target {
    uint32_t last_row, count, next;
    bool is_out_of_order;
};

struct ranked_targets {
    const struct batch *batch;
    const struct target *targets;
};

static int compare_ids(const void *a, const void *b, void *context) {
    const struct ranked_targets *ranked = context;
    return rows_id_order(ranked->batch, ranked->targets[((const struct pair *)a)->value].last_row,
                         ranked->batch, ranked->targets[((const struct pair *)b)->value].last_row);
}

/* Pairs whose values are the numbers of the targets, in order of id. */
static GArray *rank_targets(const struct batch *batch, const struct target *targets, size_t count) {
    GArray *ranking = pairs_new();
    for (size_t number = 0; number < count; number++)
        if (targets[number].count > 0)
            g_array_append_vals(
                ranking,
                &(struct pair){row_id_key(batch, targets[number].last_row), (int64_t)number}, 1);
    pairs_sort_with((void *)ranking->data, ranking->len, compare_ids,
                    &(struct ranked_targets){batch, targets});
    return ranking;
}

static int compare_rows(const void *a, const void *b, void *batch) {
    return rows_time_order(batch, *(const uint32_t *)a, batch, *(const uint32_t *)b);
}

static void sort_by_place(const struct batch *batch, uint32_t *rows, size_t count) {
    g_autofree struct pair *pairs = g_new(struct pair, count);
    for (size_t i = 0; i < count; i++) {
        int64_t time_ms = batch->times_ms[rows[i]];
        int32_t week = bin_of(time_ms);
        pairs[i] = (struct pair){corner_z(week, batch->points[rows[i]],
                                          week == WEEK_UNTIMED ? 0 : time_ms - week_start_ms(week)),
                                 rows[i]};
    }
    pairs_sort(pairs, count);
    for (size_t i = 0; i < count; i++)
        pairs[i].key = (uint64_t)((int64_t)bin_of(batch->times_ms[pairs[i].value]) - WEEK_UNTIMED);
    pairs_sort(pairs, count);
    for (size_t i = 0; i < count; i++)
        rows[i] = (uint32_t)pairs[i].value;
}

/* One array at a time, so that the places being written stay in the cache. */
static void scatter(void *array, size_t row_bytes, size_t count, const uint32_t *places,
                    void *spare) {
    enum {
        PREFETCH_AHEAD = 32
    };
    if (memcmp(array, (char *)array + row_bytes, (count - 1) * row_bytes) == 0)
        return;
    if (row_bytes == 1)
        for (size_t row = 0; row < count; row++)
            ((uint8_t *)spare)[places[row]] = ((const uint8_t *)array)[row];
    else
        for (size_t row = 0; row < count; row++) {
            __builtin_prefetch((uint64_t *)spare + places[MIN(row + PREFETCH_AHEAD, count - 1)], 1);
            ((uint64_t *)spare)[places[row]] = load_word((const char *)array + 8 * row);
        }
    memcpy(array, spare, count * row_bytes);
}

/* Moves only the values that there are. False, with nothing done, unless they are few. */
static bool scatter_rare(struct column *column, size_t count, const uint32_t *places, void *spare) {
    enum {
        FEW_ONE_IN = 16
    };
    size_t most = count / FEW_ONE_IN;
    uint64_t *cells = spare;
    uint32_t *rows = (uint32_t *)(cells + most);
    uint8_t *tags = (uint8_t *)(rows + most);
    size_t used = tags_list_used(column->tags, count, rows, most);
    if (used > most)
        return false;
    for (size_t i = 0; i < used; i++) {
        tags[i] = column->tags[rows[i]];
        cells[i] = column->cells[rows[i]];
        column->cells[rows[i]] = column->tags[rows[i]] = VALUE_ABSENT;
    }
    for (size_t i = 0; i < used; i++) {
        column->tags[places[rows[i]]] = tags[i];
        column->cells[places[rows[i]]] = cells[i];
    }
    return true;
}

static void fill_ids(struct batch *batch, const GArray *runs, const uint32_t *old_rows) {
    g_autofree struct pair *ids = g_new(struct pair, runs->len);
    for (guint i = 0; i < runs->len; i++)
        ids[i] = (struct pair){batch->ids.cells[old_rows[i]], batch->ids.tags[old_rows[i]]};
    for (guint i = 0; i < runs->len; i++) {
        struct target_run run = g_array_index(runs, struct target_run, i);
        memset(batch->ids.tags + run.first, (int)ids[i].value, run.count);
        for (size_t row = run.first; row < run.first + run.count; row++)
            batch->ids.cells[row] = ids[i].key;
    }
}

/* `runs` are those of the new order, and `old_rows` has a row of each. From here on, the order of
 * the rows is what tells which came first. */
static void move_rows(struct batch *batch, const uint32_t *places, const GArray *runs,
                      const uint32_t *old_rows) {
    void *spare = pages_resize(NULL, 0, 8 * batch->count);
    for (const struct batch_array *array = batch_arrays; array < batch_arrays + BATCH_ARRAY_COUNT;
         array++)
        if (array->part & PART_REPORT)
            scatter(batch_array_get(batch, array), array->row_bytes, batch->count, places, spare);
    for (size_t i = 0; i < batch->field_count; i++) {
        struct column *column = &batch->fields[i];
        if (scatter_rare(column, batch->count, places, spare))
            continue;
        scatter(column->tags, sizeof *column->tags, batch->count, places, spare);
        scatter(column->cells, sizeof *column->cells, batch->count, places, spare);
    }
    pages_resize(spare, 8 * batch->count, 0);
    fill_ids(batch, runs, old_rows);
    memset(batch->sources, 0, batch->count);
    for (size_t row = 0; row < batch->count; row++)
        batch->positions[row] = row;
}

/* All rows with no id count as one target. Returns how many numbers there are. */
static size_t number_rows(const struct batch *batch, uint32_t *numbers) {
    struct id_table *ids = id_table_new();
    id_table_number(ids, batch, ID_REFUSED, numbers);
    size_t count = id_table_count(ids);
    id_table_free(ids);
    const uint8_t *nameless = memchr(batch->ids.tags, VALUE_ABSENT, batch->count);
    for (size_t first = nameless ? (size_t)(nameless - batch->ids.tags) : batch->count, row = first;
         row < batch->count; row++)
        numbers[row] = batch->ids.tags[row] == VALUE_ABSENT ? numbers[first] : numbers[row];
    return count;
}

static void sort_within_targets(const struct batch *batch, const GArray *runs,
                                const GArray *ranking, const struct target *targets,
                                uint32_t *places) {
    g_autofree uint32_t *rows = NULL;
    for (guint i = 0; i < runs->len; i++) {
        struct target_run run = g_array_index(runs, struct target_run, i);
        const struct target *target = &targets[g_array_index(ranking, struct pair, i).value];
        bool has_id = batch->ids.tags[target->last_row] != VALUE_ABSENT;
        if (has_id && !target->is_out_of_order)
            continue;
        if (!rows) {
            rows = g_new0(uint32_t, batch->count);
            for (size_t row = 0; row < batch->count; row++)
                rows[places[row]] = (uint32_t)row;
        }
        if (has_id)
            qsort_r(rows + run.first, run.count, sizeof *rows, compare_rows, (void *)batch);
        else
            sort_by_place(batch, rows + run.first, run.count);
        for (uint32_t place = run.first; place < run.first + run.count; place++)
            places[rows[place]] = place;
    }
}

unsigned target_run_group(const struct batch *batch, struct target_run run) {
    uint64_t hash = 0;
    hash_column(&(struct batch){.count = 1, .heap = batch->heap},
                &(struct column){.tags = batch->ids.tags + run.first,
                                 .cells = batch->ids.cells + run.first},
                &hash);
    return key_group(hash);
}

GArray *order_by_target(struct builder *builder) {
    struct batch *batch = &builder->batch;
    GArray *runs = g_array_new(FALSE, FALSE, sizeof(struct target_run));
    if (batch->count == 0)
        return runs;
    g_autofree uint32_t *places = g_new(uint32_t, batch->count);
    size_t count = number_rows(batch, places);
    g_autofree struct target *targets = g_new0(struct target, count);
    for (uint32_t row = 0; row < batch->count; row++) {
        struct target *target = &targets[places[row]];
        target->is_out_of_order |=
            target->count++ > 0 && rows_time_order(batch, row, batch, target->last_row) < 0;
        target->last_row = row;
    }
    g_autoptr(GArray) ranking = rank_targets(batch, targets, count);
    g_autofree uint32_t *old_rows = g_new(uint32_t, ranking->len);
    for (guint i = 0, first = 0; i < ranking->len; i++) {
        struct target *target = &targets[g_array_index(ranking, struct pair, i).value];
        g_array_append_vals(runs, &(struct target_run){target->next = first, target->count}, 1);
        first += target->count;
        old_rows[i] = target->last_row;
    }
    for (size_t row = 0; row < batch->count; row++)
        places[row] = targets[places[row]].next++;
    sort_within_targets(batch, runs, ranking, targets, places);
    move_rows(batch, places, runs, old_rows);
    return runs;
}

void remove_marked_rows(struct builder *builder, GArray *runs, const bool *is_marked) {
    struct batch *batch = &builder->batch;
    g_autofree uint32_t *places = g_new(uint32_t, batch->count);
    g_autofree uint32_t *old_rows = g_new(uint32_t, runs->len);
    uint32_t kept = 0, run_count = 0;
    for (guint i = 0; i < runs->len; i++) {
        struct target_run old = g_array_index(runs, struct target_run, i), run = {kept};
        for (uint32_t row = old.first; row < old.first + old.count; row++)
            places[row] = is_marked[row] ? (uint32_t)batch->count - 1 - (row - kept) : kept++;
        old_rows[run_count] = old.first;
        if ((run.count = kept - run.first) > 0)
            g_array_index(runs, struct target_run, run_count++) = run;
    }
    g_array_set_size(runs, run_count);
    if (kept > 0)
        move_rows(batch, places, runs, old_rows);
    builder_truncate(builder, kept);
}
