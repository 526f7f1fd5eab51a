#include "bolts/window/slices.h"

#include "bolts/common/table.h"
#include "core/arithmetic.h"
#include "core/array.h"
#include "core/pages.h"
#include "core/pairs.h"
#include "core/tally.h"

#define SLICE_NONE UINT32_MAX

enum {
    FEWEST_WORTH_COMPACTING = 256,
    PREFETCH_AHEAD = 16,
};

/* Its number is that of its group of states. */
struct slice {
    int64_t first_ms, last_ms; /* Of its records for sessions, and otherwise its pane's start. */
    uint32_t key;              /* KEY_NONE once it is used up. */
    uint32_t next;             /* Of its key, in time order. */
};

/* One key's slices. For sliding windows they are a queue of two stacks, so that a window costs a
 * few merges however many slices it has. Each slice of the front has the total from itself to the
 * end of the front, and those behind have one total between them. */
struct lane {
    uint32_t head, tail, last_totalled, last_linked;
    int64_t front_until_ms;
    int64_t emitted_ms; /* Its windows that end by then are over. */
};

/* The slice that most of a key's records go to. */
struct newest {
    int64_t pane_ms;
    uint32_t slice;
};

struct slices {
    const struct window_plan *plan;
    struct key_table *keys;
    struct aggregate_states *states, *front_totals, *back_totals, *window_total;
    struct slice *all;
    size_t count, room, used_up;
    uint32_t last_used_up;            /* Its states have not been let go yet. */
    size_t linked;                    /* Slices from this on are not yet in their lanes. */
    GArray *lanes, *newest, *dues_ms; /* By key. None of its windows closes before it is due. */
    GArray *numbers, *front;
    /* By key and pane, the slices of records that came out of order. Key and slice are plus one. A
     * pane can so have two slices, until they are linked. */
    struct tally index;
    int64_t next_due_ms, closed_ms;
    /* Keys that are due take turns to close a window each, since slices of one time lie together.
     * Those before `kept_turns` have another, and those from `next_turn` on have yet to have
     * theirs.
     */
    GArray *turns;
    guint kept_turns, next_turn;
};

struct slices *slices_new(const struct window_plan *plan) {
    struct slices *slices = g_new(struct slices, 1);
    *slices = (struct slices){plan,
                              key_table_new(plan->key_count, 0),
                              aggregate_states_new(plan->aggregates),
                              aggregate_states_new(plan->aggregates),
                              aggregate_states_new(plan->aggregates),
                              aggregate_states_new(plan->aggregates),
                              .lanes = g_array_new(FALSE, FALSE, sizeof(struct lane)),
                              .newest = g_array_new(FALSE, FALSE, sizeof(struct newest)),
                              .dues_ms = g_array_new(FALSE, FALSE, sizeof(int64_t)),
                              .numbers = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                              .front = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                              .turns = ARRAY_NEW(uint32_t),
                              .last_used_up = SLICE_NONE,
                              .next_due_ms = INT64_MAX,
                              .closed_ms = LONG_AGO_MS};
    return slices;
}

static void forget_what_follows_from_slices(struct slices *slices) {
    aggregate_states_clear(slices->front_totals);
    aggregate_states_clear(slices->back_totals);
    aggregate_states_clear(slices->window_total);
    tally_destroy(&slices->index);
    slices->used_up = slices->linked = 0;
    slices->last_used_up = SLICE_NONE;
}

static void set_key_count(struct slices *slices, size_t count) {
    g_array_set_size(slices->lanes, (guint)count);
    g_array_set_size(slices->newest, (guint)count);
    g_array_set_size(slices->dues_ms, (guint)count);
}

void slices_clear(struct slices *slices) {
    forget_what_follows_from_slices(slices);
    key_table_clear(slices->keys);
    aggregate_states_clear(slices->states);
    set_key_count(slices, 0);
    slices->count = 0;
    slices->closed_ms = LONG_AGO_MS;
    slices->next_due_ms = INT64_MAX;
}

void slices_free(struct slices *slices) {
    if (!slices)
        return;
    key_table_free(slices->keys);
    aggregate_states_free(slices->states);
    aggregate_states_free(slices->front_totals);
    aggregate_states_free(slices->back_totals);
    aggregate_states_free(slices->window_total);
    pages_resize(slices->all, slices->room * sizeof *slices->all, 0);
    GArray *arrays[] = {slices->lanes,   slices->newest, slices->dues_ms,
                        slices->numbers, slices->front,  slices->turns};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_array_unref(arrays[i]);
    tally_destroy(&slices->index);
    g_free(slices);
}

size_t slices_count(const struct slices *slices) {
    return slices->count - slices->used_up;
}

size_t slices_bytes(const struct slices *slices) {
    return key_table_bytes(slices->keys) + aggregate_states_bytes(slices->states) +
           aggregate_states_bytes(slices->front_totals) +
           aggregate_states_bytes(slices->back_totals) + slices->count * sizeof(struct slice) +
           slices->lanes->len * (sizeof(struct lane) + sizeof(struct newest) + sizeof(int64_t)) +
           slices->index.slot_count * sizeof(struct tally_entry);
}

static struct lane *lane_at(const struct slices *slices, size_t key) {
    return &g_array_index(slices->lanes, struct lane, key);
}

static struct newest *newest_at(const struct slices *slices, size_t key) {
    return &g_array_index(slices->newest, struct newest, key);
}

static int64_t *due_at(const struct slices *slices, size_t key) {
    return &g_array_index(slices->dues_ms, int64_t, key);
}

static int64_t pane_of(const struct slices *slices, uint32_t slice) {
    int64_t gap_ms = slices->plan->shape.gap_ms, first_ms = slices->all[slice].first_ms;
    return gap_ms ? floor_to_multiple(first_ms, gap_ms) : first_ms;
}

static void start_lane(struct slices *slices, size_t key, int64_t emitted_ms) {
    *lane_at(slices, key) =
        (struct lane){SLICE_NONE, SLICE_NONE, SLICE_NONE, SLICE_NONE, LONG_AGO_MS, emitted_ms};
    *newest_at(slices, key) = (struct newest){LONG_AGO_MS, SLICE_NONE};
    *due_at(slices, key) = INT64_MAX;
}

static uint32_t *number_keys(struct slices *slices, const struct batch *batch) {
    uint32_t *numbers = array_resize(slices->numbers, batch->count);
    size_t known = slices->lanes->len;
    key_table_number(slices->keys, batch, slices->plan->keys, numbers);
    set_key_count(slices, key_table_count(slices->keys));
    for (size_t key = known; key < slices->lanes->len; key++)
        start_lane(slices, key, LONG_AGO_MS);
    if (slices->count + batch->count > slices->room) {
        size_t room = 2 * (slices->count + batch->count);
        slices->all = pages_resize(slices->all, slices->room * sizeof *slices->all,
                                   room * sizeof *slices->all);
        slices->room = room;
    }
    return numbers;
}

static uint32_t find_or_add(struct slices *slices, uint32_t key, int64_t pane_ms,
                            int64_t first_ms) {
    struct newest *newest = newest_at(slices, key);
    uint32_t slice = (uint32_t)slices->count;
    if (pane_ms > newest->pane_ms) {
        *newest = (struct newest){pane_ms, slice};
    } else {
        int64_t known = tally_get(&slices->index, key + 1, (uint64_t)pane_ms);
        if (known)
            return (uint32_t)known - 1;
        tally_add(&slices->index, key + 1, (uint64_t)pane_ms, slice + 1);
    }
    slices->all[slices->count++] = (struct slice){first_ms, first_ms, key, SLICE_NONE};
    slices->next_due_ms = MIN(slices->next_due_ms, pane_ms + slices->plan->shape.pane_ms);
    return slice;
}

static void stretch(struct slice *slice, int64_t first_ms, int64_t last_ms) {
    slice->first_ms = MIN(slice->first_ms, first_ms);
    slice->last_ms = MAX(slice->last_ms, last_ms);
}

/* Turns the numbers of keys into those of slices. */
static void number_slices(struct slices *slices, uint32_t *numbers, size_t count,
                          const int64_t *firsts_ms, const int64_t *lasts_ms) {
    const struct window_shape shape = slices->plan->shape;
    const struct newest *newest = newest_at(slices, 0);
    int64_t pane_ms = LONG_AGO_MS;
    for (size_t row = 0; row < count; row++) {
        __builtin_prefetch(&newest[numbers[MIN(row + PREFETCH_AHEAD, count - 1)]]);
        if ((uint64_t)(firsts_ms[row] - pane_ms) >= (uint64_t)shape.pane_ms)
            pane_ms = floor_to_multiple(firsts_ms[row], shape.pane_ms);
        uint32_t key = numbers[row];
        numbers[row] =
            newest[key].pane_ms == pane_ms
                ? newest[key].slice
                : find_or_add(slices, key, pane_ms, shape.gap_ms ? firsts_ms[row] : pane_ms);
    }
    for (size_t row = 0; shape.gap_ms && row < count; row++)
        stretch(&slices->all[numbers[row]], firsts_ms[row], lasts_ms[row]);
    aggregate_states_grow(slices->states, slices->count);
}

static bool slides(const struct slices *slices) {
    return slices->plan->shape.slide_ms < slices->plan->shape.size_ms;
}

/* A straggler must not bring back a closed window, and its lane's totals lack it. */
static void expect_stragglers(struct slices *slices, const struct batch *batch,
                              const uint32_t *keys) {
    int64_t whole_ms = window_first_whole_ms(&slices->plan->shape, slices->closed_ms);
    for (size_t row = 0; row < batch->count; row++)
        if (batch->times_ms[row] < whole_ms) {
            lane_at(slices, keys[row])->emitted_ms = whole_ms;
            lane_at(slices, keys[row])->front_until_ms = LONG_AGO_MS;
        }
}

void slices_add(struct slices *slices, const struct batch *batch) {
    if (batch->count == 0)
        return;
    uint32_t *numbers = number_keys(slices, batch);
    if (slides(slices) && slices->closed_ms != LONG_AGO_MS)
        expect_stragglers(slices, batch, numbers);
    number_slices(slices, numbers, batch->count, batch->times_ms, batch->times_ms);
    aggregate_states_add(slices->states, batch, numbers);
}

/* Stored. These come first in a partial record, then its key, and then its states. */
enum {
    PARTIAL_FIRST,
    PARTIAL_LAST,
    PARTIAL_EMITTED,
    PARTIAL_TIMES,
};

static const char *const time_names[] = {SLICE_TIME_FIELD, "#window last", "#window emitted", NULL};

void slices_init_partials(const struct window_plan *plan, struct builder *partials) {
    table_init(partials, PART_FIELDS | PART_ORDER, time_names);
    for (size_t i = 0; i < plan->key_count; i++)
        builder_field(partials, plan->keys[i]);
    for (const char *const *name = aggregates_partial_names(plan->aggregates); *name; name++)
        builder_field(partials, *name);
}

bool slices_check_keys(const struct window_plan *plan, struct error *error) {
    for (const char *const *key = plan->keys; *key; key++)
        if (g_strv_contains(time_names, *key) ||
            g_strv_contains(aggregates_partial_names(plan->aggregates), *key))
            return error_set(error, ERROR_CONFIG, "a key cannot be called \"%s\"", *key);
    return true;
}

bool slices_write_partials(const struct slices *slices, size_t *next, struct builder *partials) {
    struct batch *batch = &partials->batch;
    builder_clear(partials);
    for (; *next < slices->count && !table_is_full(partials); ++*next) {
        const struct slice *slice = &slices->all[*next];
        if (slice->key == KEY_NONE)
            continue;
        int64_t times_ms[] = {slice->first_ms, slice->last_ms,
                              lane_at(slices, slice->key)->emitted_ms};
        for (size_t i = 0; i < PARTIAL_TIMES; i++)
            builder_set(partials, &batch->fields[i], &(struct value){VALUE_DECIMAL, times_ms[i]});
        key_table_write(slices->keys, slice->key, partials, PARTIAL_TIMES);
        aggregate_states_write_partial(slices->states, (uint32_t)*next, partials,
                                       PARTIAL_TIMES + slices->plan->key_count);
        batch->sources[batch->count++] = 0;
    }
    hash_fields(batch, slices->plan->keys, batch->positions);
    return batch->count > 0;
}

bool slices_add_partials(struct slices *slices, const struct batch *batch) {
    const int64_t *times_ms[PARTIAL_TIMES];
    for (size_t i = 0; i < PARTIAL_TIMES; i++) {
        const struct column *column = batch_field(batch, time_names[i]);
        if (!column)
            return false;
        times_ms[i] = (const int64_t *)column->cells;
        int64_t least_ms = i == PARTIAL_EMITTED ? LONG_AGO_MS : LONG_AGO_MS / 2;
        for (size_t row = 0; row < batch->count; row++)
            if (times_ms[i][row] < least_ms || times_ms[i][row] > FAR_AHEAD_MS / 2)
                return false;
    }
    uint32_t *numbers = number_keys(slices, batch);
    for (size_t row = 0; row < batch->count; row++)
        if (times_ms[PARTIAL_EMITTED][row] != LONG_AGO_MS)
            lane_at(slices, numbers[row])->emitted_ms = times_ms[PARTIAL_EMITTED][row];
    number_slices(slices, numbers, batch->count, times_ms[PARTIAL_FIRST], times_ms[PARTIAL_LAST]);
    aggregate_states_add_partial(slices->states, batch, numbers);
    return true;
}

/* Its states stay until the next is used up, since it may be a window that is yet to be written. */
static void use_up(struct slices *slices, uint32_t slice) {
    if (slices->last_used_up != SLICE_NONE)
        aggregate_states_reset(slices->states, slices->last_used_up);
    slices->last_used_up = slice;
    slices->all[slice].key = KEY_NONE;
    slices->used_up++;
}

static void absorb(struct slices *slices, uint32_t slice, uint32_t other) {
    stretch(&slices->all[slice], slices->all[other].first_ms, slices->all[other].last_ms);
    aggregate_states_merge(slices->states, slice, slices->states, other);
    use_up(slices, other);
}

/* Where to start looking for a pane's place. The tail alone will not do, since one stray record can
 * keep it far ahead. */
static uint32_t *link_before(const struct slices *slices, struct lane *lane, int64_t pane_ms) {
    if (lane->head != SLICE_NONE && pane_of(slices, lane->tail) <= pane_ms)
        return pane_of(slices, lane->tail) < pane_ms ? &slices->all[lane->tail].next : &lane->tail;
    const uint32_t hints[] = {lane->last_linked, lane->last_totalled};
    for (size_t i = 0; i < G_N_ELEMENTS(hints); i++)
        if (hints[i] != SLICE_NONE && slices->all[hints[i]].key != KEY_NONE &&
            pane_of(slices, hints[i]) < pane_ms)
            return &slices->all[hints[i]].next;
    return &lane->head;
}

static void link_slice(struct slices *slices, uint32_t slice, int64_t pane_ms) {
    uint32_t key = slices->all[slice].key;
    struct lane *lane = lane_at(slices, key);
    uint32_t *link = link_before(slices, lane, pane_ms);
    while (*link != SLICE_NONE && pane_of(slices, *link) < pane_ms)
        link = &slices->all[*link].next;
    *due_at(slices, key) = MIN(*due_at(slices, key), pane_ms + slices->plan->shape.pane_ms);
    if (*link == SLICE_NONE || pane_of(slices, *link) > pane_ms) {
        slices->all[slice].next = *link;
        lane->tail = *link == SLICE_NONE ? slice : lane->tail;
        *link = lane->last_linked = slice;
        return;
    }
    absorb(slices, *link, slice);
    if (newest_at(slices, key)->slice == slice)
        newest_at(slices, key)->slice = *link;
    else
        tally_add(&slices->index, key + 1, (uint64_t)pane_ms,
                  *link + 1 - tally_get(&slices->index, key + 1, (uint64_t)pane_ms));
}

/* In time order for each key, so that a slice nearly always goes at the end of its lane. */
static void link_new_slices(struct slices *slices) {
    size_t count = slices->count - slices->linked;
    g_autofree struct pair *order = slices->index.count > 0 ? g_new(struct pair, count + 1) : NULL;
    for (size_t i = 0; order && i < count; i++) {
        uint32_t slice = (uint32_t)(slices->linked + i);
        order[i] = (struct pair){(uint64_t)(pane_of(slices, slice) - LONG_AGO_MS), slice};
    }
    if (order)
        pairs_sort(order, count);
    for (size_t i = 0; i < count; i++) {
        uint32_t slice = (uint32_t)(order ? (size_t)order[i].value : slices->linked + i);
        link_slice(slices, slice, pane_of(slices, slice));
    }
    slices->linked = slices->count;
}

/* Forgets the slices that are used up, and the keys that have no others. */
static void compact(struct slices *slices) {
    g_autofree bool *kept = g_new(bool, MAX(slices->count, slices->lanes->len));
    g_autofree uint32_t *numbers = g_new(uint32_t, slices->count);
    size_t count = 0, key_count = 0;
    for (size_t slice = 0; slice < slices->count; count += kept[slice++]) {
        kept[slice] = slices->all[slice].key != KEY_NONE;
        slices->all[numbers[slice] = (uint32_t)count] = slices->all[slice];
    }
    aggregate_states_retain(slices->states, kept);
    for (size_t key = 0; key < slices->lanes->len; key_count += kept[key++]) {
        struct lane old = *lane_at(slices, key);
        if (!(kept[key] = old.head != SLICE_NONE))
            continue;
        int64_t due_ms = *due_at(slices, key);
        start_lane(slices, key_count, old.emitted_ms);
        struct lane *lane = lane_at(slices, key_count);
        lane->head = old.head;
        for (uint32_t *link = &lane->head; *link != SLICE_NONE; link = &slices->all[*link].next) {
            lane->tail = *link = numbers[*link];
            slices->all[*link].key = (uint32_t)key_count;
        }
        *newest_at(slices, key_count) = (struct newest){pane_of(slices, lane->tail), lane->tail};
        *due_at(slices, key_count) = due_ms;
    }
    key_table_retain(slices->keys, kept);
    set_key_count(slices, key_count);
    forget_what_follows_from_slices(slices);
    slices->count = slices->linked = count;
}

static uint32_t take_head(struct slices *slices, struct lane *lane) {
    uint32_t head = lane->head;
    lane->head = slices->all[head].next;
    use_up(slices, head);
    return head;
}

/* These three close a key's first window if it ends by `until_ms`, and return the earliest that it
 * can end. */

static int64_t close_tumbling(struct slices *slices, struct lane *lane, int64_t until_ms,
                              struct closed_window *window) {
    window->start_ms = slices->all[lane->head].first_ms;
    window->end_ms = window->start_ms + slices->plan->shape.size_ms;
    if (window->end_ms <= until_ms)
        window->group = take_head(slices, lane);
    return window->end_ms;
}

static int64_t close_session(struct slices *slices, struct lane *lane, int64_t until_ms,
                             struct closed_window *window) {
    int64_t gap_ms = slices->plan->shape.gap_ms;
    struct slice *head = &slices->all[lane->head];
    for (uint32_t next; (next = head->next) != SLICE_NONE &&
                        slices->all[next].first_ms < head->last_ms + gap_ms;) {
        /* Records may still come to a pane that has not ended. */
        if (pane_of(slices, next) + gap_ms > until_ms)
            return pane_of(slices, next) + gap_ms;
        head->next = slices->all[next].next;
        lane->tail = lane->tail == next ? lane->head : lane->tail;
        absorb(slices, lane->head, next);
    }
    window->start_ms = head->first_ms;
    window->end_ms = head->last_ms + gap_ms;
    if (window->end_ms <= until_ms)
        window->group = take_head(slices, lane);
    return window->end_ms;
}

static bool starts_before(const struct slices *slices, uint32_t slice, int64_t time_ms) {
    return slice != SLICE_NONE && slices->all[slice].first_ms < time_ms;
}

static void total_front(struct slices *slices, uint32_t key, int64_t end_ms) {
    struct lane *lane = lane_at(slices, key);
    g_array_set_size(slices->front, 0);
    for (uint32_t slice = lane->head; starts_before(slices, slice, end_ms);
         slice = slices->all[slice].next)
        g_array_append_val(slices->front, slice);
    const uint32_t *front = (void *)slices->front->data;
    for (size_t i = slices->front->len; i-- > 0;) {
        aggregate_states_reset(slices->front_totals, front[i]);
        aggregate_states_merge(slices->front_totals, front[i], slices->states, front[i]);
        if (i + 1 < slices->front->len)
            aggregate_states_merge(slices->front_totals, front[i], slices->front_totals,
                                   front[i + 1]);
    }
    aggregate_states_reset(slices->back_totals, key);
    lane->front_until_ms = end_ms;
    lane->last_totalled = front[slices->front->len - 1];
}

static int64_t close_sliding(struct slices *slices, struct lane *lane, int64_t until_ms,
                             struct closed_window *window) {
    const struct window_shape *shape = &slices->plan->shape;
    window->end_ms =
        window_end_after_ms(shape, MAX(lane->emitted_ms, slices->all[lane->head].first_ms));
    window->start_ms = window->end_ms - shape->size_ms;
    if (window->end_ms > until_ms)
        return window->end_ms;
    if (!starts_before(slices, lane->head, lane->front_until_ms))
        total_front(slices, window->key, window->end_ms);
    for (uint32_t next;
         starts_before(slices, next = slices->all[lane->last_totalled].next, window->end_ms);
         lane->last_totalled = next)
        aggregate_states_merge(slices->back_totals, window->key, slices->states, next);
    aggregate_states_reset(slices->window_total, window->group = 0);
    aggregate_states_merge(slices->window_total, 0, slices->front_totals, lane->head);
    aggregate_states_merge(slices->window_total, 0, slices->back_totals, window->key);
    window->states = slices->window_total;
    lane->emitted_ms = window->end_ms;
    while (starts_before(slices, lane->head, window->start_ms + shape->slide_ms))
        aggregate_states_reset(slices->front_totals, take_head(slices, lane));
    return window->end_ms;
}

static void start_closing(struct slices *slices, int64_t until_ms) {
    link_new_slices(slices);
    if (slides(slices)) {
        aggregate_states_grow(slices->front_totals, slices->count);
        aggregate_states_grow(slices->back_totals, slices->lanes->len);
        aggregate_states_grow(slices->window_total, 1);
    }
    slices->next_due_ms = INT64_MAX;
    for (uint32_t key = 0; key < slices->lanes->len; key++)
        if (*due_at(slices, key) <= until_ms)
            ARRAY_ADD(slices->turns, uint32_t) = key;
        else
            slices->next_due_ms = MIN(slices->next_due_ms, *due_at(slices, key));
}

static int64_t close_first(struct slices *slices, uint32_t key, int64_t until_ms,
                           struct closed_window *window) {
    struct lane *lane = lane_at(slices, key);
    *window = (struct closed_window){.keys = slices->keys, .states = slices->states, .key = key};
    return lane->head == SLICE_NONE     ? INT64_MAX
           : slices->plan->shape.gap_ms ? close_session(slices, lane, until_ms, window)
           : slides(slices)             ? close_sliding(slices, lane, until_ms, window)
                                        : close_tumbling(slices, lane, until_ms, window);
}

static void prefetch_first(const struct slices *slices, uint32_t key) {
    uint32_t head = lane_at(slices, key)->head;
    if (head == SLICE_NONE)
        return;
    __builtin_prefetch(&slices->all[head]);
    aggregate_states_prefetch(slices->states, head);
}

/* Returns whether a window closed. */
static bool take_turn(struct slices *slices, int64_t until_ms, struct closed_window *window) {
    uint32_t *turns = (void *)slices->turns->data, key = turns[slices->next_turn];
    prefetch_first(slices, turns[MIN(slices->next_turn + PREFETCH_AHEAD, slices->turns->len - 1)]);
    int64_t due_ms = *due_at(slices, key) = close_first(slices, key, until_ms, window);
    if (due_ms > until_ms)
        slices->next_due_ms = MIN(slices->next_due_ms, due_ms);
    else if (slides(slices))
        return true; /* Its next window is made of what is in the cache now. */
    else
        turns[slices->kept_turns++] = key;
    if (++slices->next_turn == slices->turns->len) {
        g_array_set_size(slices->turns, slices->kept_turns);
        slices->kept_turns = slices->next_turn = 0;
    }
    return due_ms <= until_ms;
}

bool slices_close_next(struct slices *slices, int64_t until_ms, struct closed_window *window) {
    /* A straggler's pane is overdue at once, but that is no reason to look at every key. */
    if (slides(slices) && slices->turns->len == 0)
        slices->next_due_ms =
            MAX(slices->next_due_ms, window_end_after_ms(&slices->plan->shape, slices->closed_ms));
    slices->closed_ms = until_ms;
    if (slices->turns->len == 0 && until_ms < slices->next_due_ms)
        return false;
    if (slices->turns->len == 0)
        start_closing(slices, until_ms);
    while (slices->turns->len > 0)
        if (take_turn(slices, until_ms, window))
            return true;
    if (slices->used_up >= slices_count(slices) + FEWEST_WORTH_COMPACTING)
        compact(slices);
    return false;
}
