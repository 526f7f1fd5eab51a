#include "layers/heat_sweep.h"

#include "core/array.h"
#include "core/id_table.h"
#include "core/row_order.h"
#include "core/time.h"
#include "io/process.h"
#include "store/block.h"

#include <stdatomic.h>

enum {
    MOST_CELLS = 3 << 19,
    MOST_SHARES = 4,
    REPORTS_WORTH_SHARING = 500 * 1000,
    MOST_SHARE_BYTES = 128 << 20,
    HELPER_PATIENCE_US = 200,
};

/* Reports of one target that came in a row. */
struct run_of_reports {
    /* For seconds: */
    int64_t first_ms, last_ms;
    uint64_t first_position, last_position;
    uint32_t last_cell; /* The spare one if the target left the map there. */
    /* For targets: */
    uint32_t visit_count;
    size_t first_visit;
};

struct share {
    struct sweep *sweep;
    struct layer_scan *scan;
    GThread *helper; /* NULL for the caller's own share. */
    _Atomic enum step step;
    struct error error;

    int64_t *weights;
    GArray *cells; /* Of the rows in hand. */
    GArray *runs, *visits;
    struct builder ids; /* Of the runs. */
};

struct sweep {
    enum measure measure;
    struct heat_frame frame;
    struct grid grid;
    uint32_t width, spare; /* The spare cell follows the others, and takes what lies outside. */
    atomic_bool is_abandoned;
    unsigned share_count;
    struct share shares[MOST_SHARES];
};

static atomic_uint busy_helpers; /* Of all sweeps, so that many at once do not crowd the cores. */

static uint32_t coarsened(uint32_t cells, const struct heat_frame *frame) {
    return ((cells - 1) >> frame->coarsening) + 1;
}

bool sweep_suits(enum measure measure, const struct heat_frame *frame) {
    return measure != MEASURE_OCCUPANCY &&
           (uint64_t)coarsened(frame->columns, frame) * coarsened(frame->rows, frame) <= MOST_CELLS;
}

WIDE_LOOP static void locate(const struct sweep *sweep, const struct point *restrict points,
                             size_t count, uint32_t *restrict cells) {
    const struct grid grid = sweep->grid;
    const struct heat_frame frame = sweep->frame;
    const uint32_t width = sweep->width, spare = sweep->spare;
    for (size_t i = 0; i < count; i++) {
        uint32_t column, row, is_inside = grid_find(&grid, points[i], &column, &row);
        column += (column < frame.first_column ? frame.size.columns : 0) - frame.first_column;
        row -= frame.first_row;
        uint32_t cell = (row >> frame.coarsening) * width + (column >> frame.coarsening);
        cells[i] = (is_inside & (column < frame.columns) & (row < frame.rows)) ? cell : spare;
    }
}

static void add_reports(struct share *share, const struct batch *batch, const uint32_t *cells,
                        size_t first, size_t end) {
    int64_t *restrict weights = share->weights;
    const uint64_t *own = batch->weights;
    for (size_t row = first; row < end; row++)
        weights[cells[row]] += own ? (int64_t)own[row] : 1;
}

static void add_run(struct share *share, const struct batch *batch, size_t row,
                    struct run_of_reports run) {
    builder_append(&share->ids, batch, NULL, row, 1);
    g_array_append_val(share->runs, run);
}

static size_t end_of_target(const struct batch *batch, size_t first) {
    const uint64_t *ids = batch->ids.cells;
    const uint8_t *tags = batch->ids.tags;
    size_t end = first + 1;
    while (end < batch->count && ids[end] == ids[first] && tags[end] == tags[first])
        end++;
    return end;
}

static void note_visits(struct share *share, const struct batch *batch, const uint32_t *cells,
                        size_t first, size_t end) {
    guint before = share->visits->len, count = 0;
    uint32_t *visits = &g_array_index(
        g_array_set_size(share->visits, before + (guint)(end - first)), uint32_t, before);
    for (size_t row = first, last = share->sweep->spare; row < end; last = cells[row++]) {
        visits[count] = cells[row];
        count += cells[row] != last;
    }
    g_array_set_size(share->visits, before + count);
    if (count > 0)
        add_run(share, batch, first,
                (struct run_of_reports){.visit_count = count, .first_visit = before});
}

/* Books the stays within the run that starts at a row, and returns its end. Two blocks of a target
 * may come in a row though a third belongs between them, so a run keeps to one. */
static size_t add_stays(struct share *share, const struct batch *batch, const uint32_t *cells,
                        size_t first, size_t end) {
    const int64_t *times_ms = batch->times_ms;
    const uint64_t *positions = batch->positions;
    const uint8_t *flags = batch->flags;
    const struct point *points = batch->points;
    int64_t *restrict weights = share->weights;
    if (times_ms[first] == TIME_NONE || !point_is_set(points[first]))
        return first + 1;
    uint64_t block = positions[first] / BLOCK_MOST_ROWS;
    unsigned all_flags = flags[first];
    size_t last = first;
    for (; last + 1 < end && times_ms[last + 1] >= times_ms[last] &&
           positions[last + 1] / BLOCK_MOST_ROWS == block && point_is_set(points[last + 1]);
         all_flags |= flags[++last])
        weights[cells[last]] += flags[last] & REPORT_END ? 0 : times_ms[last + 1] - times_ms[last];
    if (all_flags & REPORT_MISDATED)
        share->sweep->is_abandoned = true;
    add_run(share, batch, first,
            (struct run_of_reports){times_ms[first], times_ms[last], positions[first],
                                    positions[last],
                                    flags[last] & REPORT_END ? share->sweep->spare : cells[last]});
    return last + 1;
}

static void count_batch(struct share *share, const struct batch *batch) {
    enum measure measure = share->sweep->measure;
    uint32_t *cells = array_resize(share->cells, batch->count);
    locate(share->sweep, batch->points, batch->count, cells);
    for (size_t first = 0, end; first < batch->count; first = end) {
        end = measure == MEASURE_REPORTS ? batch->count : end_of_target(batch, first);
        /* A point with no id is a target of its own, which never stays. */
        bool has_id = measure != MEASURE_REPORTS && row_has_id(batch, first);
        if (measure == MEASURE_SECONDS)
            while (has_id && first < end)
                first = add_stays(share, batch, cells, first, end);
        else
            (has_id ? note_visits : add_reports)(share, batch, cells, first, end);
    }
    if (share->runs->len * sizeof(struct run_of_reports) + share->visits->len * sizeof(uint32_t) +
            builder_bytes(&share->ids) >
        MOST_SHARE_BYTES)
        share->sweep->is_abandoned = true;
}

static void work(struct share *share) {
    struct features features;
    enum step step = share->sweep->is_abandoned
                         ? STEP_FINISHED
                         : layer_scan_next(share->scan, &features, &share->error);
    if (step == STEP_WORKED && features.batch->count > 0)
        count_batch(share, features.batch);
    share->step = step;
}

static void *help(void *pointer) {
    struct share *share = pointer;
    while (share->step == STEP_WORKED)
        work(share);
    return NULL;
}

static unsigned hire_helpers(void) {
    unsigned most = process_usable_cores() - 1, busy = busy_helpers, hired;
    do
        hired = MIN(most - MIN(busy, most), MOST_SHARES - 1);
    while (!atomic_compare_exchange_weak(&busy_helpers, &busy, busy + hired));
    return hired;
}

static bool open_share(struct sweep *sweep, struct layer_view *view, struct layer_query query,
                       struct error *error) {
    struct share *share = &sweep->shares[query.share];
    *share = (struct share){sweep,
                            layer_scan_open(view, &query, error),
                            .step = STEP_WORKED,
                            .weights = g_new0(int64_t, sweep->spare + 1),
                            .cells = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                            .runs = g_array_new(FALSE, FALSE, sizeof(struct run_of_reports)),
                            .visits = g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    builder_init(&share->ids, PART_TRACK, 1);
    if (share->scan && query.share > 0)
        share->helper = g_thread_new("sweep", help, share);
    return share->scan;
}

struct sweep *sweep_open(struct layer_view *view, struct layer_query query, enum measure measure,
                         const struct heat_frame *frame, struct error *error) {
    const struct layer_outline *outline = layer_view_outline(view, error);
    if (!outline)
        return NULL;
    struct sweep *sweep = g_new0(struct sweep, 1);
    sweep->measure = measure;
    sweep->frame = *frame;
    sweep->grid = grid_make(frame->area, frame->size);
    sweep->width = coarsened(frame->columns, frame);
    sweep->spare = sweep->width * coarsened(frame->rows, frame);
    sweep->share_count = query.share_count =
        1 + (outline->count >= REPORTS_WORTH_SHARING ? hire_helpers() : 0);
    query.parts = PART_POINT | (measure == MEASURE_REPORTS ? 0 : PART_TRACK) |
                  (measure == MEASURE_SECONDS ? PART_ORDER : 0);
    query.summary =
        (struct summary_traits){measure == MEASURE_REPORTS, 0, frame->area, frame->size};
    bool is_open = true;
    for (query.share = 0; query.share < query.share_count; query.share++)
        is_open &= open_share(sweep, view, query, error);
    if (!is_open)
        g_clear_pointer(&sweep, sweep_close);
    return sweep;
}

void sweep_close(struct sweep *sweep) {
    if (!sweep)
        return;
    sweep->is_abandoned = true;
    for (struct share *share = sweep->shares; share < sweep->shares + sweep->share_count; share++) {
        g_clear_pointer(&share->helper, g_thread_join);
        layer_scan_close(share->scan);
        g_array_unref(share->cells);
        g_array_unref(share->runs);
        g_array_unref(share->visits);
        builder_destroy(&share->ids);
        g_free(share->weights);
    }
    busy_helpers -= sweep->share_count - 1;
    g_free(sweep);
}

static const struct run_of_reports *run_at(const struct sweep *sweep, int64_t place) {
    return &g_array_index(sweep->shares[place % MOST_SHARES].runs, struct run_of_reports,
                          place / MOST_SHARES);
}

/* Pairs of a target's number and a place for run_at(), by target and then time. */
static GArray *order_runs(struct sweep *sweep) {
    GArray *order = pairs_new();
    g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    struct id_table *ids = id_table_new();
    guint firsts[MOST_SHARES];
    for (struct share *share = sweep->shares; share < sweep->shares + sweep->share_count; share++) {
        guint first = firsts[share - sweep->shares] = order->len;
        if (share->runs->len == 0)
            continue;
        g_array_set_size(order, first + share->runs->len);
        id_table_number(ids, &share->ids.batch, ID_REFUSED,
                        &g_array_index(g_array_set_size(numbers, order->len), uint32_t, first));
        for (guint i = 0; i < share->runs->len; i++) {
            int64_t place = (int64_t)i * MOST_SHARES + (share - sweep->shares);
            g_array_index(order, struct pair, first + i) =
                (struct pair){(uint64_t)(run_at(sweep, place)->first_ms - TIME_MIN_MS), place};
        }
    }
    id_table_free(ids);
    struct pair *pairs = (void *)order->data;
    pairs_sort(pairs, order->len);
    for (guint i = 0; i < order->len; i++)
        pairs[i].key = g_array_index(
            numbers, uint32_t, firsts[pairs[i].value % MOST_SHARES] + pairs[i].value / MOST_SHARES);
    pairs_sort(pairs, order->len);
    return order;
}

static void count_visitors(struct sweep *sweep, const GArray *order) {
    g_autofree uint32_t *last_visitors = g_new0(uint32_t, sweep->spare + 1);
    int64_t *weights = sweep->shares->weights;
    for (guint i = 0; i < order->len; i++) {
        struct pair pair = g_array_index(order, struct pair, i);
        const struct run_of_reports *run = run_at(sweep, pair.value);
        const uint32_t *cell = &g_array_index(sweep->shares[pair.value % MOST_SHARES].visits,
                                              uint32_t, run->first_visit);
        for (const uint32_t *end = cell + run->visit_count; cell < end; cell++) {
            weights[*cell] += last_visitors[*cell] != pair.key + 1;
            last_visitors[*cell] = (uint32_t)pair.key + 1;
        }
    }
}

/* Books the stay from each run to the next. False if two overlap. */
static bool join_runs(struct sweep *sweep, const GArray *order) {
    const struct pair *pairs = (const void *)order->data;
    for (guint i = 1; i < order->len; i++) {
        if (pairs[i].key != pairs[i - 1].key)
            continue;
        const struct run_of_reports *old = run_at(sweep, pairs[i - 1].value),
                                    *new = run_at(sweep, pairs[i].value);
        if (new->first_ms < old->last_ms ||
            (new->first_ms == old->last_ms &&new->first_position < old->last_position))
            return false;
        sweep->shares->weights[old->last_cell] += new->first_ms - old->last_ms;
    }
    return true;
}

static bool finish(struct sweep *sweep, GArray *cells) {
    g_autoptr(GArray) order = order_runs(sweep);
    if (sweep->measure == MEASURE_TARGETS)
        count_visitors(sweep, order);
    else if (!join_runs(sweep, order))
        return false;
    for (uint32_t cell = 0; cell < sweep->spare; cell++) {
        int64_t weight = 0;
        for (unsigned i = 0; i < sweep->share_count; i++)
            weight += sweep->shares[i].weights[cell];
        if (weight != 0)
            g_array_append_vals(
                cells,
                &(struct pair){cell_make(0, cell % sweep->width, cell / sweep->width), weight}, 1);
    }
    return true;
}

enum step sweep_step(struct sweep *sweep, GArray *cells, bool *gives_up, struct error *error) {
    for (struct share *share = sweep->shares; share < sweep->shares + sweep->share_count; share++) {
        enum step step = share->step;
        if (step == STEP_FAILED)
            *error = share->error;
        else if (step == STEP_WORKED && share->helper)
            g_usleep(HELPER_PATIENCE_US);
        else if (step == STEP_WORKED)
            work(share);
        if (step != STEP_FINISHED)
            return step;
    }
    *gives_up = sweep->is_abandoned || !finish(sweep, cells);
    return STEP_FINISHED;
}
