#include "store/scan.h"

#include "core/arithmetic.h"
#include "core/limits.h"
#include "core/names.h"
#include "core/time.h"
#include "store/fetcher.h"
#include "store/short_runs.h"
#include "store/sort.h"

#include <inttypes.h>

enum {
    BLOCKS_PER_STEP = 512,
    SKIP_STEP_MS = 5,
    BLOCKS_PER_TURN = 64,            /* Of one share. */
    SEALED_BYTES_PER_TURN = 8 << 20, /* So that shares do not ask for the same ranges. */
    MOST_SEALED_LISTED = 16 << 10,   /* Blocks, beyond which no further segment is listed along. */
    FETCH_STEP_MS = 20,
    STEP_TEXT_BYTES = 1 << 20,
};

struct scan {
    const struct scan_plan *plan;
    struct scan_request request;
    struct evaluator *evaluator;
    struct grid grid;
    struct id_walk *id_walk; /* NULL if it goes by place. */
    bool has_ended, summaries_are_out;

    size_t next_list; /* The segment, or id, whose blocks are to be listed next. */
    GArray *found;    /* In one segment, by place. */
    GArray *blocks;   /* This share's. */
    size_t next_block, local_blocks_found, sealed_bytes_found;
    bool has_sealed;
    struct fetcher *fetcher;       /* Its steps are indexes in `blocks`. */
    struct short_runs *short_runs; /* Or NULL. */
    struct sort *sort;             /* While an id's blocks overlap in time. */

    struct block_reader *reader;
    struct block_sink probe; /* What the filter reads of a block. */
    GPtrArray *probed_fields;
    struct block_sink output;
    struct builder summaries;

    struct search_cost cost;
    uint64_t blocks_read, blocks_settled;
};

bool scan_plan_make(struct scan_plan *plan, struct history *history, struct filter *filter,
                    struct error *error) {
    *plan = (struct scan_plan){filter, search_bounds_of(filter)};
    return history_view_open(&plan->view, history,
                             (struct segment_test){&plan->bounds, segment_may_match}, error);
}

void scan_plan_destroy(struct scan_plan *plan) {
    history_view_close(&plan->view);
    g_clear_pointer(&plan->filter, filter_free);
}

static const struct segment *segment_at(const struct scan *scan, size_t rank) {
    return scan->plan->view.segments->pdata[rank];
}

static void start_probe(struct scan *scan) {
    const struct filter *filter = scan->plan->filter;
    scan->probed_fields = names_new();
    names_append(scan->probed_fields, filter ? filter_fields(filter) : NULL);
    if (filter && filter_reads_geometry(filter) &&
        g_strv_contains((void *)scan->plan->view.listing->fields->pdata, GEOMETRY_FIELD))
        g_ptr_array_add(scan->probed_fields, GEOMETRY_FIELD);
    block_sink_init(&scan->probe,
                    (filter ? filter_parts(filter) : 0) |
                        (scan->probed_fields->len > 0 ? PART_FIELDS : 0),
                    (void *)scan->probed_fields->pdata);
    scan->evaluator = filter ? evaluator_new(filter) : NULL;
}

struct scan *scan_new(const struct scan_plan *plan, struct scan_request request) {
    struct scan *scan = g_new(struct scan, 1);
    const GPtrArray *fields = plan->view.listing->fields;
    const char *const *ids = plan->bounds.limits.ids;
    *scan = (struct scan){plan, request, .reader = block_reader_new(),
                          .cost = {.range_text = request.explains ? g_string_new(NULL) : NULL}};
    scan->request.share_count = MAX(request.share_count, 1);
    for (guint i = 0; i < plan->view.segments->len; i++) {
        scan->has_sealed |= !segment_at(scan, i)->blocks;
        if (segment_at(scan, i)->facts.has_shapes)
            ids = plan->bounds.shape_limits.ids;
    }
    if (ids || request.id_segments.is_wanted)
        scan->id_walk = id_walk_new(&plan->view, ids, request.id_segments);
    scan->found = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    scan->blocks = g_array_new(FALSE, FALSE, sizeof(struct target_block));
    scan->fetcher = fetcher_new();
    if (box_is_set(request.summary.area))
        scan->grid = grid_make(request.summary.area, request.summary.size);
    start_probe(scan);
    block_sink_init(&scan->output,
                    (request.parts & PART_ALL) |
                        (scan->id_walk && (request.parts & PART_TRACK) ? PART_ORDER : 0),
                    request.fields);
    /* Ids that a filter names are too far apart to gain by it. */
    if (scan->id_walk && !ids)
        scan->short_runs = short_runs_new(&plan->view, scan->output.builder.batch.parts);
    /* So that records have their fields in the order in which they first came. */
    for (guint i = 0;
         (request.parts & PART_FIELDS) && fields->len <= BATCH_MANY_FIELDS && i < fields->len; i++)
        if (!request.fields || g_strv_contains(request.fields, fields->pdata[i]))
            builder_field(&scan->output.builder, fields->pdata[i]);
    builder_init(&scan->summaries, PART_POINT | PART_TRACK | PART_WEIGHT,
                 request.summary.is_welcome ? 2 * BLOCKS_PER_STEP : 1);
    return scan;
}

void scan_free(struct scan *scan) {
    if (!scan)
        return;
    evaluator_free(scan->evaluator);
    g_array_unref(scan->found);
    g_array_unref(scan->blocks);
    fetcher_free(scan->fetcher);
    id_walk_free(scan->id_walk);
    short_runs_free(scan->short_runs);
    sort_free(scan->sort);
    block_reader_free(scan->reader);
    block_sink_destroy(&scan->probe);
    g_ptr_array_unref(scan->probed_fields);
    block_sink_destroy(&scan->output);
    builder_destroy(&scan->summaries);
    if (scan->cost.range_text)
        g_string_free(scan->cost.range_text, TRUE);
    g_free(scan);
}

static bool is_coarse_enough(const struct scan *scan, struct block_bounds bounds) {
    const struct summary_traits *summary = &scan->request.summary;
    struct box box = bounds.box;
    int64_t step_ms = summary->step_ms;
    if (!summary->is_welcome || bounds.has_shapes ||
        (step_ms && bounds.first_ms != TIME_NONE &&
         bounds.last_ms - floor_to_multiple(bounds.first_ms, step_ms) >= step_ms))
        return false;
    if (!box_is_set(summary->area))
        return true;
    grid_cell cell = grid_locate(&scan->grid, (struct point){box.west_e7, box.south_e7});
    return cell != CELL_NONE &&
           cell == grid_locate(&scan->grid, (struct point){box.east_e7, box.north_e7}) &&
           box_offset_e7(summary->area, box.east_e7) - box_offset_e7(summary->area, box.west_e7) ==
               (int64_t)box.east_e7 - box.west_e7;
}

static bool only_counts(const struct scan *scan) {
    return !(scan->request.parts & PART_ALL) && !scan->request.summary.is_welcome;
}

/* For a block whose rows all match. */
static void settle_by_key(struct scan *scan, struct block_bounds bounds, size_t rows) {
    struct batch *summaries = &scan->summaries.batch;
    if (only_counts(scan)) {
        scan->output.builder.batch.count += rows;
    } else {
        for (int is_last = 0; is_last < 2; is_last++, summaries->count++) {
            size_t row = summaries->count;
            summaries->points[row] = is_last
                                         ? (struct point){bounds.box.east_e7, bounds.box.north_e7}
                                         : (struct point){bounds.box.west_e7, bounds.box.south_e7};
            summaries->times_ms[row] = is_last ? bounds.last_ms : bounds.first_ms;
            summaries->flags[row] = bounds.first_ms == TIME_NONE ? REPORT_UNTIMED : 0;
            summaries->weights[row] = is_last ? 1 : rows - 1;
        }
    }
    scan->blocks_settled++;
}

/* Narrows a choice to the rows that meet the filter. `rows` may be its list. */
static bool apply_filter(struct scan *scan, const struct segment *segment, uint32_t block,
                         struct row_choice *choice, uint32_t *rows, struct error *error) {
    uint32_t selected[BLOCK_MOST_ROWS];
    block_sink_clear(&scan->probe);
    if (!segment_append(segment, 0, block, scan->reader, *choice, 0, &scan->probe, error))
        return false;
    size_t count = choice->count > 0 ? evaluator_select(scan->evaluator, &scan->probe.builder.batch,
                                                        choice->rows ? selected : rows)
                                     : 0;
    for (size_t i = 0; choice->rows && i < count; i++)
        rows[i] = choice->rows[selected[i]];
    if (count < choice->count)
        *choice = (struct row_choice){rows, count};
    return true;
}

/* What a block's key says. */
struct judgement {
    struct block_bounds bounds;
    enum filter_verdict verdict;
    bool has_others; /* Than the target that the scan is at. */
    bool must_read;
};

static struct judgement judge_block(struct scan *scan, struct target_block which) {
    const struct segment *segment = segment_at(scan, which.rank);
    const struct block_key *key = &segment->keys[which.block];
    struct block_bounds bounds = key_bounds(segment->facts.week, key);
    struct filter_region region = {bounds.box, bounds.first_ms, bounds.last_ms};
    if (scan->id_walk)
        region.id = segment_id(segment, which.target);
    else if (scan->evaluator && filter_reads_id(scan->plan->filter))
        region.id = segment_block_id(segment, which.block);
    enum filter_verdict verdict = !scan->evaluator    ? FILTER_ALL
                                  : bounds.has_shapes ? FILTER_SOME
                                                      : evaluator_judge(scan->evaluator, &region);
    bool has_others = scan->id_walk && (key->flags & BLOCK_IS_MIXED);
    bool is_settled = verdict == FILTER_ALL && !has_others &&
                      (only_counts(scan) || (key->rows >= 2 && is_coarse_enough(scan, bounds)));
    return (struct judgement){bounds, verdict, has_others, verdict != FILTER_NONE && !is_settled};
}

static struct target_block listed_block(const struct scan *scan, size_t index) {
    return g_array_index(scan->blocks, struct target_block, index);
}

static bool open_next_block(struct scan *scan, struct error *error) {
    struct target_block which = listed_block(scan, scan->next_block);
    return fetcher_open_block(scan->fetcher, scan->next_block, segment_at(scan, which.rank),
                              which.block, scan->reader, error);
}

static bool read_short_run(struct scan *scan, struct target_block which, struct error *error) {
    if (!short_runs_have(scan->short_runs, which) &&
        !(open_next_block(scan, error) &&
          short_runs_take(scan->short_runs, which, scan->reader, scan->request.source, error)))
        return false;
    short_runs_append(scan->short_runs, which, &scan->output.builder);
    return true;
}

/* Of one target only, if it goes by id. */
static bool read_next_block(struct scan *scan, struct error *error) {
    struct target_block which = listed_block(scan, scan->next_block);
    const struct segment *segment = segment_at(scan, which.rank);
    struct judgement judgement = judge_block(scan, which);
    uint32_t rows[BLOCK_MOST_ROWS];
    struct row_choice choice = {NULL, segment->keys[which.block].rows};
    if (!judgement.must_read) {
        if (judgement.verdict == FILTER_ALL)
            settle_by_key(scan, judgement.bounds, choice.count);
        return true;
    }
    scan->blocks_read++;
    if (judgement.has_others && scan->short_runs)
        return read_short_run(scan, which, error);
    if (!open_next_block(scan, error))
        return false;
    if (judgement.has_others)
        choice = (struct row_choice){
            rows, block_rows_of_targets(scan->reader, which.target, which.target + 1, rows)};
    return (judgement.verdict == FILTER_ALL ||
            apply_filter(scan, segment, which.block, &choice, rows, error)) &&
           segment_append(segment, which.rank, which.block, scan->reader, choice,
                          scan->request.source, &scan->output, error);
}

static bool blocks_overlap(const GArray *blocks) {
    const struct target_block *listed = (void *)blocks->data;
    for (guint i = 1; i < blocks->len; i++)
        if (listed[i].first_ms < listed[i - 1].last_ms ||
            (listed[i].first_ms == listed[i - 1].last_ms && listed[i].rank < listed[i - 1].rank))
            return true;
    return false;
}

/* Adds this share's part of the next segment. */
static void list_by_place(struct scan *scan) {
    uint32_t rank = (uint32_t)scan->next_list++;
    const struct segment *segment = segment_at(scan, rank);
    guint count = scan->blocks->len;
    g_array_set_size(scan->found, 0);
    find_blocks_by_place(&scan->plan->bounds, segment, scan->found, &scan->cost);
    g_array_set_size(scan->blocks, count + scan->found->len);
    for (guint i = 0; i < scan->found->len; i++) {
        uint32_t block = g_array_index(scan->found, uint32_t, i);
        size_t turn = segment->blocks
                          ? scan->local_blocks_found++ / BLOCKS_PER_TURN
                          : (scan->sealed_bytes_found += segment_block_bytes(segment, block)) /
                                SEALED_BYTES_PER_TURN;
        if (turn % scan->request.share_count == scan->request.share)
            g_array_index(scan->blocks, struct target_block, count++) =
                (struct target_block){rank, 0, block};
    }
    g_array_set_size(scan->blocks, count);
}

/* Sealed segments are listed several at a time, so that they are fetched side by side. */
static bool lists_next_along(const struct scan *scan) {
    return scan->next_list < scan->plan->view.segments->len &&
           !segment_at(scan, scan->next_list)->blocks && scan->blocks->len < MOST_SEALED_LISTED;
}

static void announce_reads(struct scan *scan) {
    fetcher_reset(scan->fetcher);
    for (guint i = 0; i < scan->blocks->len; i++) {
        struct target_block which = listed_block(scan, i);
        if (!segment_at(scan, which.rank)->blocks && judge_block(scan, which).must_read &&
            !(scan->short_runs && short_runs_have(scan->short_runs, which)))
            fetcher_expect(scan->fetcher, i, segment_at(scan, which.rank), which.block);
    }
}

static bool list_next_segments(struct scan *scan) {
    if (scan->next_list == scan->plan->view.segments->len)
        return false;
    do
        list_by_place(scan);
    while (lists_next_along(scan));
    return true;
}

static bool list_next_id(struct scan *scan) {
    const struct scan_request *request = &scan->request;
    bool is_own = scan->next_list++ % request->share_count == request->share;
    if (!id_walk_next(scan->id_walk, &scan->plan->bounds, is_own ? scan->blocks : NULL,
                      &scan->cost))
        return false;
    if (request->thin)
        request->thin(request->context, scan->blocks);
    if ((request->parts & PART_TRACK) && !request->summary.is_welcome &&
        blocks_overlap(scan->blocks))
        scan->sort = sort_new(SORT_BY_TIME, scan->output.builder.batch.parts);
    return true;
}

/* False at the end. */
static bool list_more_blocks(struct scan *scan) {
    scan->next_block = 0;
    g_array_set_size(scan->blocks, 0);
    if (!(scan->id_walk ? list_next_id(scan) : list_next_segments(scan)))
        return false;
    if (scan->has_sealed)
        announce_reads(scan);
    return true;
}

static bool output_is_full(const struct scan *scan) {
    const struct batch *batch = &scan->output.builder.batch;
    return (batch->parts && batch->count >= batch_rows_for(batch->field_count)) ||
           scan->output.text_bytes >= STEP_TEXT_BYTES || batch->field_count > LIMIT_FIELDS ||
           scan->summaries.batch.count >= 2 * (size_t)BLOCKS_PER_STEP;
}

/* Reads listed blocks until the output is full, or the bucket keeps it waiting. */
static bool read_blocks(struct scan *scan, size_t *budget, struct error *error) {
    for (; *budget > 0 && scan->next_block < scan->blocks->len && !output_is_full(scan) &&
           (!scan->has_sealed || fetcher_reach(scan->fetcher, scan->next_block, FETCH_STEP_MS));
         scan->next_block++, --*budget)
        if (!read_next_block(scan, error))
            return false;
    return true;
}

static bool step_sorted(struct scan *scan, const struct batch **batch, struct error *error) {
    if (scan->next_block < scan->blocks->len) {
        bool is_added = read_blocks(scan, &(size_t){BLOCKS_PER_STEP}, error) &&
                        sort_add(scan->sort, *batch, error);
        block_sink_clear(&scan->output);
        return is_added;
    }
    const struct batch *sorted;
    if (!sort_next(scan->sort, &sorted, error))
        return false;
    if (sorted)
        *batch = sorted;
    else
        g_clear_pointer(&scan->sort, sort_free);
    return true;
}

bool scan_next(struct scan *scan, const struct batch **batch, struct error *error) {
    struct batch *summaries = &scan->summaries.batch;
    block_sink_clear(&scan->output);
    *batch = &scan->output.builder.batch;
    if (scan->summaries_are_out)
        builder_clear(&scan->summaries);
    if ((scan->summaries_are_out =
             summaries->count > 0 && (scan->has_ended || output_is_full(scan))))
        *batch = summaries;
    else if (scan->has_ended)
        *batch = NULL;
    else if (scan->sort)
        return step_sorted(scan, batch, error);
    for (size_t budget = BLOCKS_PER_STEP; *batch && !scan->summaries_are_out && budget > 0 &&
                                          !scan->sort && !output_is_full(scan);) {
        if (!read_blocks(scan, &budget, error))
            return false;
        if (scan->next_block < scan->blocks->len || (scan->has_ended = !list_more_blocks(scan)))
            break;
        budget -= budget > 0;
    }
    return true;
}

static bool count_next_block(struct scan *scan, size_t *count, struct error *error) {
    struct target_block which = listed_block(scan, scan->next_block);
    const struct segment *segment = segment_at(scan, which.rank);
    enum filter_verdict verdict = judge_block(scan, which).verdict;
    uint32_t rows[BLOCK_MOST_ROWS];
    struct row_choice choice = {NULL, verdict == FILTER_NONE ? 0 : segment->keys[which.block].rows};
    bool is_counted =
        verdict != FILTER_SOME || (open_next_block(scan, error) &&
                                   apply_filter(scan, segment, which.block, &choice, rows, error));
    *count = choice.count;
    return is_counted;
}

bool scan_skip(struct scan *scan, uint64_t *most, bool *can_go_on, struct error *error) {
    /* By the clock, since the cost of a block depends so much on the filter. */
    int64_t end_ms = clock_steady_ms() + SKIP_STEP_MS;
    *can_go_on = !scan->id_walk;
    for (size_t count; *can_go_on && clock_steady_ms() < end_ms;) {
        if (scan->next_block == scan->blocks->len) {
            *can_go_on = list_more_blocks(scan);
        } else if (!count_next_block(scan, &count, error)) {
            return false;
        } else if ((*can_go_on = count <= *most)) {
            *most -= count;
            scan->next_block++;
        }
    }
    return true;
}

double scan_fraction_done(const struct scan *scan) {
    size_t rank = scan->next_block < scan->blocks->len ? listed_block(scan, scan->next_block).rank
                                                       : scan->next_list - (scan->next_list > 0);
    return scan->id_walk ? 0 : (double)rank / MAX(scan->plan->view.segments->len, 1);
}

void scan_explain(const struct scan *scan, GString *out) {
    const struct history_view *view = &scan->plan->view;
    const GString *ranges = scan->cost.range_text;
    g_string_append_printf(
        out, "index: %s\nranges: %" PRIu64 " in %u of %u segments\n%s%s",
        scan->id_walk                                 ? "id"
        : search_bounds_are_open(&scan->plan->bounds) ? "none"
                                                      : "z3",
        scan->cost.ranges, view->segments->len, view->listing->segments->len, ranges->str,
        text_count(buffer_text(ranges), '\n') < scan->cost.ranges ? "  ...\n" : "");
    g_string_append_printf(out,
                           "keys read: %" PRIu64 "\nblocks read: %" PRIu64 "; %" PRIu64
                           " settled by their keys alone\n",
                           scan->cost.keys, scan->blocks_read, scan->blocks_settled);
    struct fetch_cost fetched = fetcher_cost(scan->fetcher);
    if (scan->has_sealed)
        g_string_append_printf(
            out,
            "bucket: %" PRIu64 " requests, %" PRIu64 " bytes; %" PRIu64 " bytes from the cache\n",
            fetched.traffic.requests, fetched.traffic.bytes, fetched.cached_bytes);
}
