/* Sorted runs go to a spool. They are merged in rounds: no row still on disk can come before the
 * least of the last rows of the runs' loaded batches, so all rows up to that one are gathered,
 * sorted and given out. */
#include "store/sort.h"

#include "core/array.h"
#include "core/builder.h"
#include "core/id_table.h"
#include "core/row_order.h"
#include "store/spool.h"

enum {
    RUN_BYTES = 16 << 20,
    RUN_BATCH_BYTES = 64 << 10, /* The merge holds one such batch for each run. */
    LEAST_RUN_BYTES = 32 << 10,
    MOST_RUN_BYTES = 1 << 30, /* A batch's heap has 32-bit offsets. */
    LEAST_BATCHES_IN_RUN = 16,
};

struct run {
    struct spool_reader reader;
    uint64_t end;
    size_t next_row;
};

struct sort {
    enum sort_order order;
    struct sort_rule rule; /* If it has one, in place of an order by time. */
    size_t run_bytes;
    struct spool *spool;
    GArray *runs;
    bool is_merging;
    guint runs_in_pass; /* The first so many have yet to be merged into longer ones. */
    struct builder gathered, piece;
    GArray *ranking; /* Pairs whose values are the gathered rows, in order. */
    size_t next_rank;
};

static void clear_run(void *run) {
    spool_reader_destroy(&((struct run *)run)->reader);
}

struct sort *sort_new(enum sort_order order, unsigned parts) {
    struct sort *sort = g_new0(struct sort, 1);
    sort->order = order;
    sort->run_bytes = RUN_BYTES;
    sort->spool = spool_new();
    sort->runs = g_array_new(FALSE, TRUE, sizeof(struct run));
    g_array_set_clear_func(sort->runs, clear_run);
    sort->ranking = pairs_new();
    builder_init(&sort->gathered, parts, BATCH_ROWS);
    builder_init(&sort->piece, parts, BATCH_ROWS);
    return sort;
}

/* Ranking a run takes about as much memory again, and a builder has room to spare. */
struct sort *sort_new_by(struct sort_rule rule, unsigned parts, size_t budget_bytes) {
    struct sort *sort = sort_new(SORT_BY_TIME, parts);
    sort->rule = rule;
    spool_free(sort->spool);
    sort->spool = spool_new_within(RUN_BATCH_BYTES);
    sort->run_bytes = CLAMP(budget_bytes / 3, LEAST_RUN_BYTES, MOST_RUN_BYTES);
    return sort;
}

void sort_free(struct sort *sort) {
    if (!sort)
        return;
    g_array_unref(sort->runs);
    g_array_unref(sort->ranking);
    builder_destroy(&sort->gathered);
    builder_destroy(&sort->piece);
    spool_free(sort->spool);
    g_free(sort);
}

enum {
    KEY_PARTS = 3
};

/* Part 0 is the most significant. */
static inline uint64_t key_part(const struct batch *batch, size_t row, int part) {
    return part == 0   ? (uint64_t)batch->times_ms[row] ^ UINT64_C(1) << 63
           : part == 1 ? batch->sources[row]
                       : batch->positions[row];
}

static int compare(const struct sort *sort, const struct batch *a, size_t a_row,
                   const struct batch *b, size_t b_row) {
    if (sort->rule.compare)
        return sort->rule.compare(sort->rule.context, a, a_row, b, b_row);
    int order = sort->order == SORT_BY_ID ? rows_id_order(a, a_row, b, b_row) : 0;
    return order ? order : rows_time_order(a, a_row, b, b_row);
}

static int by_id(const void *left, const void *right, void *batch) {
    return rows_id_order(batch, (size_t)((const struct pair *)left)->value, batch,
                         (size_t)((const struct pair *)right)->value);
}

/* Ids are of any length, so each row's key is the rank of its id. */
static void key_by_id(const struct batch *batch, struct pair *ranks) {
    struct id_table *ids = id_table_new();
    g_autofree uint32_t *numbers = g_new(uint32_t, batch->count);
    id_table_number(ids, batch, ID_REFUSED, numbers);
    size_t id_count = id_table_count(ids);
    id_table_free(ids);
    g_autofree struct pair *examples = g_new0(struct pair, id_count);
    g_autofree uint32_t *keys = g_new(uint32_t, id_count);
    for (uint32_t row = 0; row < batch->count; row++)
        examples[numbers[row]] = (struct pair){row_id_key(batch, row), row};
    pairs_sort_with(examples, id_count, by_id, (void *)batch);
    for (uint32_t i = 0; i < id_count; i++)
        keys[numbers[examples[i].value]] = row_has_id(batch, (size_t)examples[i].value) ? i : 0;
    for (size_t i = 0; i < batch->count; i++)
        ranks[i].key = keys[numbers[ranks[i].value]];
}

static void rank_gathered(struct sort *sort) {
    const struct batch *batch = &sort->gathered.batch;
    struct pair *ranks = array_resize(sort->ranking, batch->count);
    for (size_t row = 0; row < batch->count; row++)
        ranks[row].value = (int64_t)row;
    sort->next_rank = 0;
    if (sort->rule.rank) {
        sort->rule.rank(sort->rule.context, batch, ranks);
        return;
    }
    for (int part = KEY_PARTS - 1; part >= 0; part--) {
        for (size_t i = 0; i < batch->count; i++)
            ranks[i].key = key_part(batch, (size_t)ranks[i].value, part);
        pairs_sort(ranks, batch->count);
    }
    if (sort->order == SORT_BY_ID && batch->count > 0) {
        key_by_id(batch, ranks);
        pairs_sort(ranks, batch->count);
    }
}

/* Copies the next gathered rows, in order, into `piece`. */
static const struct batch *take_piece(struct sort *sort, size_t most_rows) {
    uint32_t rows[BATCH_ROWS];
    size_t count = MIN(CLAMP(most_rows, 1, batch_rows_for(sort->gathered.batch.field_count)),
                       sort->ranking->len - sort->next_rank);
    for (size_t i = 0; i < count; i++)
        rows[i] = (uint32_t)g_array_index(sort->ranking, struct pair, sort->next_rank++).value;
    return builder_refill(&sort->piece, &sort->gathered.batch, rows, 0, count);
}

static void end_run(struct sort *sort) {
    struct run run = {.end = spool_size(sort->spool)};
    if (sort->runs->len > 0)
        run.reader.offset = g_array_index(sort->runs, struct run, sort->runs->len - 1).end;
    g_array_append_val(sort->runs, run);
}

static size_t run_batch_bytes(const struct sort *sort) {
    return MIN(RUN_BATCH_BYTES, sort->run_bytes / LEAST_BATCHES_IN_RUN);
}

static bool spool_ranked(struct sort *sort, struct error *error) {
    size_t rows =
        run_batch_bytes(sort) * sort->gathered.batch.count / (builder_bytes(&sort->gathered) + 1);
    while (sort->next_rank < sort->ranking->len)
        if (!spool_append(sort->spool, take_piece(sort, rows), PART_ALL, error))
            return false;
    return true;
}

static bool spill_gathered(struct sort *sort, struct error *error) {
    rank_gathered(sort);
    if (!spool_ranked(sort, error))
        return false;
    end_run(sort);
    builder_recycle(&sort->gathered);
    return true;
}

bool sort_add(struct sort *sort, const struct batch *batch, struct error *error) {
    if (sort->order == SORT_AS_ADDED)
        return spool_append(sort->spool, batch, sort->piece.batch.parts, error);
    builder_append(&sort->gathered, batch, NULL, 0, batch->count);
    return builder_bytes(&sort->gathered) < sort->run_bytes || spill_gathered(sort, error);
}

/* Where a run's rows pass the bound's last one, or reach it if `takes_ties` is false. */
static size_t find_end(const struct sort *sort, const struct run *run, const struct batch *bound,
                       bool takes_ties) {
    const struct batch *batch = &run->reader.view.batch;
    size_t low = run->next_row, high = batch->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare(sort, batch, middle, bound, bound->count - 1) < (takes_ties ? 1 : 0))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Of the first `count` runs. */
static bool gather_round(struct sort *sort, guint count, struct error *error) {
    struct run *runs = (void *)sort->runs->data;
    const struct batch *bound = NULL;
    for (struct run *run = runs; run && run < runs + count; run++) {
        const struct batch *batch = &run->reader.view.batch;
        if (run->next_row == batch->count && run->reader.offset < run->end) {
            if (!spool_read(sort->spool, &run->reader, error))
                return false;
            run->next_row = 0;
        }
        if (run->next_row < batch->count &&
            (!bound || compare(sort, bound, bound->count - 1, batch, batch->count - 1) > 0))
            bound = batch;
    }
    builder_recycle(&sort->gathered);
    for (struct run *run = runs; bound && run < runs + count; run++) {
        const struct batch *batch = &run->reader.view.batch;
        size_t first = run->next_row;
        /* Ties in later runs wait for those that the bound's own run may still have. */
        run->next_row = find_end(sort, run, bound, batch <= bound);
        builder_append(&sort->gathered, batch, NULL, first, run->next_row - first);
    }
    rank_gathered(sort);
    return true;
}

/* One round of merging the first runs into a new last one. A pass takes in all the runs, so that
 * they stay in the order in which they were added. */
static bool shorten_runs(struct sort *sort, guint most_runs, struct error *error) {
    guint count = MIN(sort->runs_in_pass, most_runs);
    if (!gather_round(sort, count, error))
        return false;
    if (sort->ranking->len > 0)
        return spool_ranked(sort, error);
    end_run(sort);
    g_array_remove_range(sort->runs, 0, count);
    sort->runs_in_pass -= count;
    return true;
}

static bool start_merging(struct sort *sort, struct error *error) {
    if (sort->is_merging)
        return true;
    sort->is_merging = true;
    if (sort->order == SORT_AS_ADDED || sort->runs->len > 0)
        return spill_gathered(sort, error);
    rank_gathered(sort); /* It all fits in memory. */
    return true;
}

bool sort_get_ready(struct sort *sort, bool *is_ready, struct error *error) {
    guint most_runs = (guint)(sort->run_bytes / run_batch_bytes(sort));
    if (!start_merging(sort, error))
        return false;
    if (sort->runs_in_pass == 0 && sort->runs->len > most_runs)
        sort->runs_in_pass = sort->runs->len;
    *is_ready = sort->runs_in_pass == 0;
    return *is_ready || shorten_runs(sort, most_runs, error);
}

bool sort_next(struct sort *sort, const struct batch **batch, struct error *error) {
    *batch = NULL;
    if (!start_merging(sort, error))
        return false;
    if (sort->order == SORT_AS_ADDED) {
        struct run *run = (void *)sort->runs->data;
        if (run->reader.offset == run->end)
            return true;
        *batch = &run->reader.view.batch;
        return spool_read(sort->spool, &run->reader, error);
    }
    if (sort->next_rank == sort->ranking->len && !gather_round(sort, sort->runs->len, error))
        return false;
    if (sort->ranking->len > 0)
        *batch = take_piece(sort, BATCH_ROWS);
    return true;
}
