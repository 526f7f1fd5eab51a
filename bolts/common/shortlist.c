/* Offers pile up, and are weeded whenever the pile has grown to a few times what was last kept. */
#include "bolts/common/shortlist.h"

#include "core/array.h"
#include "core/id_table.h"
#include "core/pairs.h"
#include "core/row_order.h"

enum {
    MOST_KEPT_BYTES = 512 << 20,
    MOST_PILED_BYTES = MOST_KEPT_BYTES / 4 * 5,
    FEWEST_BYTES_WORTH_WEEDING = 1 << 20,
    FEWEST_ROWS_WORTH_WEEDING = 64,
};

struct shortlist {
    size_t most;
    bool is_by_target, has_ended;
    struct builder pile, portion;
    GArray *scores;  /* Of the pile's rows, and then of those on offer. */
    GArray *offered; /* Rows. */
    GArray *best;    /* Rows of the pile, as last ranked. */
    size_t kept_bytes, next_row;
    int64_t worst_score, portion_scores[BATCH_ROWS];
};

struct shortlist *shortlist_new(unsigned parts, size_t most, bool is_by_target) {
    struct shortlist *shortlist = g_new(struct shortlist, 1);
    *shortlist = (struct shortlist){most,
                                    is_by_target,
                                    .scores = g_array_new(FALSE, FALSE, sizeof(int64_t)),
                                    .offered = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                                    .best = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                                    .worst_score = INT64_MAX};
    builder_init(&shortlist->pile, parts, 1);
    builder_init(&shortlist->portion, parts, 1);
    return shortlist;
}

void shortlist_free(struct shortlist *shortlist) {
    builder_destroy(&shortlist->pile);
    builder_destroy(&shortlist->portion);
    g_array_unref(shortlist->scores);
    g_array_unref(shortlist->offered);
    g_array_unref(shortlist->best);
    g_free(shortlist);
}

int64_t shortlist_worst_score(const struct shortlist *shortlist) {
    return shortlist->worst_score;
}

static int64_t score_of(const struct shortlist *shortlist, uint32_t row) {
    return g_array_index(shortlist->scores, int64_t, row);
}

static int point_order(struct point a, struct point b) {
    return a.lon_e7 != b.lon_e7 ? THREE_WAY(a.lon_e7, b.lon_e7) : THREE_WAY(a.lat_e7, b.lat_e7);
}

/* Of two reports of one target. */
static bool is_better(const struct batch *batch, size_t row, int64_t score, size_t rival,
                      int64_t rival_score) {
    return score != rival_score ? score < rival_score
                                : rows_time_order(batch, row, batch, rival) > 0;
}

static int by_id_then_newest(const void *left, const void *right, void *context) {
    const struct batch *pile = context;
    size_t a = (size_t)((const struct pair *)left)->value,
           b = (size_t)((const struct pair *)right)->value;
    int order = rows_id_order(pile, a, pile, b);
    /* History does not keep the order in which such reports came. */
    if (order == 0 && !row_has_id(pile, a))
        order = point_order(pile->points[a], pile->points[b]);
    return order ? order : rows_time_order(pile, b, pile, a);
}

static void put_best_first(struct shortlist *shortlist, uint32_t *rows, size_t count) {
    g_autofree struct pair *ranks = g_new(struct pair, count);
    for (size_t i = 0; i < count; i++)
        ranks[i] = (struct pair){row_id_key(&shortlist->pile.batch, rows[i]), rows[i]};
    pairs_sort_with(ranks, count, by_id_then_newest, &shortlist->pile.batch);
    for (size_t i = 0; i < count; i++)
        ranks[i].key = (uint64_t)score_of(shortlist, (uint32_t)ranks[i].value) ^ UINT64_C(1) << 63;
    pairs_sort(ranks, count);
    for (size_t i = 0; i < count; i++)
        rows[i] = (uint32_t)ranks[i].value;
}

/* Lists the best row of each target, and returns how many. */
static size_t pick_for_each_target(const struct shortlist *shortlist, uint32_t *rows) {
    const struct batch *pile = &shortlist->pile.batch;
    struct id_table *ids = id_table_new();
    g_autofree uint32_t *numbers = g_new(uint32_t, pile->count);
    size_t count = 0;
    id_table_number(ids, pile, ID_REFUSED, numbers);
    id_table_free(ids);
    for (uint32_t row = 0; row < pile->count; row++) {
        uint32_t *best = &rows[numbers[row]];
        if (numbers[row] == count)
            rows[count++] = row;
        else if (is_better(pile, row, score_of(shortlist, row), *best, score_of(shortlist, *best)))
            *best = row;
    }
    return count;
}

/* Lists the rows that are to be kept. They are in order if some were too many, or at the end. */
static void rank(struct shortlist *shortlist) {
    size_t count = shortlist->pile.batch.count;
    uint32_t *rows = array_resize(shortlist->best, count);
    for (uint32_t row = 0; row < count; row++)
        rows[row] = row;
    if (shortlist->is_by_target)
        count = pick_for_each_target(shortlist, rows);
    if (count >= shortlist->most || shortlist->has_ended)
        put_best_first(shortlist, rows, count);
    if (count >= shortlist->most)
        shortlist->worst_score = score_of(shortlist, rows[shortlist->most - 1]);
    array_resize(shortlist->best, MIN(count, shortlist->most));
}

static void keep_only(struct shortlist *shortlist, const uint32_t *rows, size_t count) {
    g_autofree int64_t *scores = g_new(int64_t, count);
    for (size_t i = 0; i < count; i++)
        scores[i] = score_of(shortlist, rows[i]);
    g_array_append_vals(g_array_set_size(shortlist->scores, 0), scores, (guint)count);
    struct builder kept;
    builder_init(&kept, shortlist->pile.batch.parts, count);
    builder_append(&kept, &shortlist->pile.batch, rows, 0, count);
    builder_destroy(&shortlist->pile);
    shortlist->pile = kept;
}

static void weed(struct shortlist *shortlist) {
    rank(shortlist);
    if (shortlist->best->len < shortlist->pile.batch.count)
        keep_only(shortlist, (const void *)shortlist->best->data, shortlist->best->len);
    shortlist->kept_bytes = builder_bytes(&shortlist->pile);
}

/* History gives a target's reports in a row, so most are weeded out here, before they are copied.
 */
void shortlist_offer(struct shortlist *shortlist, const struct batch *batch, size_t row,
                     int64_t score) {
    if (shortlist->is_by_target && shortlist->offered->len > 0 && row_has_id(batch, row)) {
        uint32_t *last = &g_array_index(shortlist->offered, uint32_t, shortlist->offered->len - 1);
        int64_t *last_score =
            &g_array_index(shortlist->scores, int64_t, shortlist->scores->len - 1);
        if (rows_id_order(batch, row, batch, *last) == 0) {
            if (is_better(batch, row, score, *last, *last_score)) {
                *last = (uint32_t)row;
                *last_score = score;
            }
            return;
        }
    }
    g_array_append_vals(shortlist->offered, &(uint32_t){(uint32_t)row}, 1);
    g_array_append_val(shortlist->scores, score);
}

bool shortlist_take_in(struct shortlist *shortlist, const struct batch *batch,
                       struct error *error) {
    builder_append(&shortlist->pile, batch, (const void *)shortlist->offered->data, 0,
                   shortlist->offered->len);
    g_array_set_size(shortlist->offered, 0);
    /* A short list is weeded early, since its worst score spares most offers. */
    if (builder_bytes(&shortlist->pile) >=
            MIN(2 * shortlist->kept_bytes + FEWEST_BYTES_WORTH_WEEDING, MOST_PILED_BYTES) ||
        shortlist->pile.batch.count / 2 > MAX(shortlist->most, FEWEST_ROWS_WORTH_WEEDING))
        weed(shortlist);
    return shortlist->kept_bytes <= MOST_KEPT_BYTES ||
           error_set(error, ERROR_CONFIG, "the answer takes over %d MB; ask for less",
                     MOST_KEPT_BYTES >> 20);
}

struct builder *shortlist_next(struct shortlist *shortlist, const int64_t **scores) {
    if (!shortlist->has_ended) {
        shortlist->has_ended = true;
        rank(shortlist);
    }
    if (shortlist->next_row == shortlist->best->len)
        return NULL;
    const uint32_t *rows = &g_array_index(shortlist->best, uint32_t, shortlist->next_row);
    size_t count = batch_count_portion(&shortlist->pile.batch, rows, 0,
                                       shortlist->best->len - shortlist->next_row);
    builder_refill(&shortlist->portion, &shortlist->pile.batch, rows, 0, count);
    for (size_t i = 0; i < count; i++)
        shortlist->portion_scores[i] = score_of(shortlist, rows[i]);
    shortlist->next_row += count;
    *scores = shortlist->portion_scores;
    return &shortlist->portion;
}
