#include "bolts/window/spill.h"

#include "core/value_order.h"
#include "store/sort.h"

enum {
    TIME_BITS = 52,
    NO_SHARE = -1,
};

struct spill {
    struct sort *sort;
    struct builder partials, run;
    const struct batch *sorted;
    size_t next_row;
    int share; /* Of the keys that are being given back. */
};

/* The hash's high bits have chosen the task. */
static int share_of(const struct batch *batch, size_t row) {
    return (uint8_t)batch->positions[row];
}

static const int64_t *times_of(const struct batch *batch) {
    return (const int64_t *)batch_field(batch, SLICE_TIME_FIELD)->cells;
}

static uint64_t sort_key(const struct batch *batch, const int64_t *times_ms, size_t row) {
    return (uint64_t)share_of(batch, row) << TIME_BITS | (uint64_t)(times_ms[row] - LONG_AGO_MS);
}

static int compare(void *unused, const struct batch *a, size_t a_row, const struct batch *b,
                   size_t b_row) {
    (void)unused;
    uint64_t a_key = sort_key(a, times_of(a), a_row), b_key = sort_key(b, times_of(b), b_row);
    return THREE_WAY(a_key, b_key);
}

static void rank(void *unused, const struct batch *batch, struct pair *ranks) {
    const int64_t *times_ms = batch->count > 0 ? times_of(batch) : NULL;
    (void)unused;
    for (size_t i = 0; i < batch->count; i++)
        ranks[i].key = sort_key(batch, times_ms, (size_t)ranks[i].value);
    pairs_sort(ranks, batch->count);
}

struct spill *spill_new(const struct window_plan *plan, size_t budget_bytes) {
    struct spill *spill = g_new0(struct spill, 1);
    slices_init_partials(plan, &spill->partials);
    builder_init(&spill->run, PART_FIELDS, 1);
    spill->sort =
        sort_new_by((struct sort_rule){compare, rank}, spill->partials.batch.parts, budget_bytes);
    spill->share = NO_SHARE;
    return spill;
}

void spill_free(struct spill *spill) {
    if (!spill)
        return;
    sort_free(spill->sort);
    builder_destroy(&spill->partials);
    builder_destroy(&spill->run);
    g_free(spill);
}

bool spill_take(struct spill *spill, struct slices *slices, struct error *error) {
    for (size_t next = 0; slices_write_partials(slices, &next, &spill->partials);)
        if (!sort_add(spill->sort, &spill->partials.batch, error))
            return false;
    slices_clear(slices);
    return true;
}

enum step spill_give_back(struct spill *spill, struct slices *slices, int64_t *until_ms,
                          struct error *error) {
    bool is_ready;
    if (!sort_get_ready(spill->sort, &is_ready, error))
        return STEP_FAILED;
    if (!is_ready)
        return STEP_WORKED;
    if (!spill->sorted || spill->next_row == spill->sorted->count) {
        spill->next_row = 0;
        if (!sort_next(spill->sort, &spill->sorted, error))
            return STEP_FAILED;
    }
    const struct batch *sorted = spill->sorted;
    size_t first = spill->next_row;
    if (spill->share != NO_SHARE && (!sorted || share_of(sorted, first) != spill->share)) {
        spill->share = NO_SHARE;
        *until_ms = FAR_AHEAD_MS;
        return STEP_WORKED;
    }
    if (!sorted)
        return STEP_FINISHED;
    if (spill->share == NO_SHARE)
        slices_clear(slices);
    spill->share = share_of(sorted, first);
    while (spill->next_row < sorted->count && share_of(sorted, spill->next_row) == spill->share)
        spill->next_row++;
    builder_clear(&spill->run);
    builder_append(&spill->run, sorted, NULL, first, spill->next_row - first);
    slices_add_partials(slices, &spill->run.batch);
    *until_ms = times_of(sorted)[spill->next_row - 1];
    return STEP_WORKED;
}
