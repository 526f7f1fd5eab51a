#include "bolts/proximity/neighbours.h"

#include "core/value_order.h"

enum {
    /* A search gives up after meeting this many full targets for each pair that one may have. */
    CROWD_PATIENCE = 64
};

struct neighbour {
    uint64_t id_start; /* Its first bytes, as a number in the same order. */
    struct trail *trail;
};

void neighbours_init(struct neighbours *self, struct separation near, size_t most_pairs) {
    *self = (struct neighbours){near,
                                most_pairs,
                                stride_index_new(),
                                stride_index_new(),
                                .opened_until_ms = INT64_MIN,
                                .crowded_until_ms = INT64_MIN,
                                g_array_new(FALSE, FALSE, sizeof(struct neighbour))};
}

void neighbours_destroy(struct neighbours *self) {
    g_array_unref(self->list);
    stride_index_free(self->index);
    stride_index_free(self->crowd_index);
}

void neighbours_forget(struct neighbours *self, int64_t time_ms) {
    stride_index_drop(self->index, time_ms);
    stride_index_drop(self->crowd_index, time_ms);
}

void neighbours_part(struct neighbours *self, struct near_pair *pair) {
    for (int i = 0; i < 2; i++)
        if (trail_is_full(self, pair->trails[i]))
            self->opened_until_ms = MAX(self->opened_until_ms, trail_last_ms(pair->trails[i]));
    pair_free(pair);
}

static inline void gather(struct neighbours *self, struct trail *trail, struct near_pair *pair) {
    GArray *list = self->list;
    trail->gathering = self->gatherings;
    trail->gathered_pair = pair;
    if (self->count == list->len)
        g_array_set_size(list, 2 * list->len + 1);
    g_array_index(list, struct neighbour, self->count++) =
        (struct neighbour){GUINT64_FROM_BE(load_word(trail->id.bytes)), trail};
}

/* Those that are within their leashes are only marked, so that they are not taken for strangers. */
static void gather_partners(struct neighbours *self, struct trail *trail) {
    self->count = 0;
    trail->gathering = ++self->gatherings;
    bool seeks_strangers = !trail_is_full(self, trail);
    if (trail->travelled <= trail->least_leash && !seeks_strangers)
        return;
    trail->least_leash = INFINITY;
    for (size_t i = 0; i < trail->pair_count; i++) {
        struct near_pair *pair = trail->pairs[i];
        double leash = pair->leashes[pair->trails[1] == trail];
        if (seeks_strangers)
            pair_other(pair, trail)->gathering = self->gatherings;
        if (trail->travelled <= leash)
            trail->least_leash = MIN(trail->least_leash, leash);
        else
            gather(self, pair_other(pair, trail), pair);
    }
}

struct stranger_search {
    struct neighbours *neighbours;
    const struct swept_box *box;
    size_t full_count;
};

static bool has_given_up(const struct stranger_search *search) {
    return search->full_count >= CROWD_PATIENCE * search->neighbours->most_pairs;
}

static bool has_stride_in(const struct stranger_search *search, const struct trail *trail) {
    for (uint32_t i = trail_find(trail, search->box->first_ms); i < trail->count; i++) {
        struct swept_box box = swept_box_of(trail_stride(trail, i), search->neighbours->near);
        if (box.first_ms > search->box->last_ms)
            break;
        if (swept_boxes_overlap(&box, search->box))
            return true;
    }
    return false;
}

static bool gather_stranger(void *context, void *owner) {
    struct stranger_search *search = context;
    struct trail *stranger = owner;
    if (stranger->gathering == search->neighbours->gatherings)
        return true;
    struct berth *berth = trail_berth(stranger);
    bool may_be_berth = berth && berth->booked_until_ms >= search->box->first_ms;
    if (may_be_berth)
        berth_give_up(berth);
    if (!trail_is_full(search->neighbours, stranger)) {
        gather(search->neighbours, stranger, NULL);
        return true;
    }
    search->full_count += !may_be_berth || has_stride_in(search, stranger);
    return !has_given_up(search);
}

static bool look_for_one_full(void *context, void *owner) {
    const struct stranger_search *search = context;
    return search->full_count == 0 && gather_stranger(context, owner);
}

static void gather_strangers(struct stranger_search *search) {
    struct neighbours *self = search->neighbours;
    stride_index_search(self->index, search->box, gather_stranger, search);
    if (!has_given_up(search))
        stride_index_search(self->crowd_index, search->box,
                            search->box->first_ms > self->opened_until_ms ? look_for_one_full
                                                                          : gather_stranger,
                            search);
}

static inline bool comes_before(struct neighbour a, struct neighbour b) {
    return a.id_start != b.id_start ? a.id_start < b.id_start
                                    : text_order(a.trail->id, b.trail->id) < 0;
}

static bool has_partner(const struct neighbour *neighbours, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (neighbours[i].trail->gathered_pair)
            return true;
    return false;
}

/* In the order of their ids, since the index has another after a restart. It is a quicksort that
 * leaves out the strangers whom a full target would not meet anyway. */
static void visit_in_order(struct neighbours *self, struct trail *trail,
                           struct neighbour *neighbours, size_t count, struct visitor visitor) {
    while (count > 0 && (!trail_is_full(self, trail) || has_partner(neighbours, count))) {
        struct neighbour pivot = neighbours[count / 2];
        size_t lower = 0;
        neighbours[count / 2] = neighbours[count - 1];
        count--;
        for (size_t i = 0; i < count; i++) {
            struct neighbour moved = neighbours[i];
            neighbours[i] = neighbours[lower];
            neighbours[lower] = moved;
            lower += comes_before(moved, pivot);
        }
        visit_in_order(self, trail, neighbours, lower, visitor);
        visitor.visit(visitor.context, trail, pivot.trail);
        neighbours += lower;
        count -= lower;
    }
}

static void visit_gathered(struct neighbours *self, struct trail *trail, struct visitor visitor) {
    visit_in_order(self, trail, (void *)self->list->data, self->count, visitor);
}

static struct swept_box last_box(const struct neighbours *self, const struct trail *trail) {
    return swept_box_of(trail_stride(trail, trail->count - 1), self->near);
}

void neighbours_remember(struct neighbours *self, struct trail *trail) {
    struct swept_box box = last_box(self, trail);
    stride_index_add(self->index, &box, trail);
}

/* True if its last stride is in a berth that nobody else has entered. */
static bool keeps_to_berth(struct neighbours *self, struct trail *trail,
                           const struct swept_box *box, int64_t patience_ms) {
    struct berth *berth = trail_berth(trail);
    struct stride stride = trail_stride(trail, trail->count - 1);
    if (!berth)
        return false;
    bool is_alone = trail->pair_count == 0 && box->first_ms > self->crowded_until_ms;
    if (is_alone && berth_holds(berth, box))
        return true;
    berth_give_up(berth);
    return is_alone && stride.from != stride.to &&
           berth_book(berth, self->index, trail, stride, box, patience_ms);
}

bool neighbours_visit(struct neighbours *self, struct trail *trail, int64_t patience_ms,
                      struct visitor visitor) {
    struct swept_box box = last_box(self, trail);
    if (keeps_to_berth(self, trail, &box, patience_ms))
        return true;
    struct stranger_search search = {self, &box};
    bool was_full = trail_is_full(self, trail);
    gather_partners(self, trail);
    if (!was_full)
        gather_strangers(&search);
    visit_gathered(self, trail, visitor);
    if (was_full || trail_is_full(self, trail) || has_given_up(&search))
        self->crowded_until_ms = MAX(self->crowded_until_ms, box.last_ms);
    stride_index_add(trail_is_full(self, trail) ? self->crowd_index : self->index, &box, trail);
    return !was_full && !trail_is_full(self, trail) && search.full_count == 0;
}

void neighbours_visit_partners(struct neighbours *self, struct trail *trail,
                               struct visitor visitor) {
    gather_partners(self, trail);
    visit_gathered(self, trail, visitor);
}
