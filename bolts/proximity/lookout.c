#include "bolts/proximity/lookout.h"

#include "core/value_order.h"

enum {
    /* A search gives up after meeting this many full targets for each pair that one may have. */
    CROWD_PATIENCE = 64,
    CENTIMETRE_PLACES = 2,
};

enum field {
    FIELD_TYPE = 1,
    FIELD_OTHER,
    FIELD_DISTANCE,
    FIELD_REASON,
};

const char *const proximity_event_fields[] = {"event_id", "type",   "other",
                                              "distance", "reason", NULL};

/* Event ids depend on these numbers. */
enum change {
    CHANGE_NEAR,
    CHANGE_MOVED_APART,
    CHANGE_EXPIRED,
    CHANGE_ENDED,
};

void lookout_start(struct lookout *lookout, struct task *task) {
    lookout->index = stride_index_new();
    lookout->neighbours = g_ptr_array_new();
    lookout->occasion = g_string_new(NULL);
    event_rows_init(&lookout->rows, task, proximity_event_fields);
}

void lookout_destroy(struct lookout *lookout) {
    event_rows_destroy(&lookout->rows);
    g_string_free(lookout->occasion, TRUE);
    g_ptr_array_unref(lookout->neighbours);
    stride_index_free(lookout->index);
}

static void emit(struct lookout *lookout, const struct near_pair *pair, enum change change,
                 int64_t time_ms) {
    static const char *const reasons[] = {"moved", "moved", "expired", "ended"};
    struct builder *table = &lookout->rows.table;
    struct value id = value_text(pair->trails[0]->id);
    int64_t occasion[] = {change, pair->since_ms};
    builder_set(table, &table->batch.ids, &id);
    table_set(table, FIELD_TYPE, value_text(text_of(change == CHANGE_NEAR ? "near" : "apart")));
    table_set(table, FIELD_OTHER, value_text(pair->trails[1]->id));
    table_set(table, FIELD_DISTANCE, value_decimal(pair->distance_cm, CENTIMETRE_PLACES));
    table_set(table, FIELD_REASON, value_text(text_of(reasons[change])));
    buffer_append(g_string_truncate(lookout->occasion, 0), BYTES_OF(occasion));
    buffer_append(lookout->occasion, pair->trails[1]->id);
    event_rows_add(&lookout->rows, MIN(time_ms, TIME_MAX_MS), vector_to_point(pair->place),
                   buffer_text(lookout->occasion));
}

/* One of its legs has ended at `last`. */
static void end_pair(struct lookout *lookout, struct near_pair *pair, const struct fix *last,
                     int64_t patience_ms) {
    bool has_ended = last->flags & REPORT_END;
    emit(lookout, pair, has_ended ? CHANGE_ENDED : CHANGE_EXPIRED,
         last->sighting.time_ms + (has_ended ? 0 : patience_ms));
    pair_free(pair);
}

/* Two targets, with the approach of one's newest stride, `a`, to one of the other's. */
struct meeting {
    struct trail *trail, *other;
    struct near_pair *pair; /* NULL while they are not near. */
    struct approach approach;
};

static void measure(const struct meeting *meeting, int64_t time_ms) {
    struct vector own = stride_place(meeting->approach.a, time_ms),
                  others = stride_place(meeting->approach.b, time_ms);
    bool is_first = meeting->pair->trails[0] == meeting->trail;
    meeting->pair->place = is_first ? own : others;
    meeting->pair->distance_cm = llround(
        100 * EARTH_RADIUS_M * vector_angle_radians(meeting->pair->place, is_first ? others : own));
}

static bool is_full(const struct lookout *lookout, const struct trail *trail) {
    return trail_pair_count(trail) >= lookout->most_pairs;
}

static void follow_approach(struct lookout *lookout, struct meeting *meeting) {
    struct approach *approach = &meeting->approach;
    while (meeting->pair ||
           !(is_full(lookout, meeting->trail) || is_full(lookout, meeting->other))) {
        bool was_near = meeting->pair != NULL;
        approach->first_ms = was_near ? approach_first_beyond(approach, lookout->apart)
                                      : approach_first_within(approach, lookout->near);
        if (approach->first_ms > approach->last_ms)
            break;
        if (!was_near)
            meeting->pair = pair_new(meeting->trail, meeting->other, approach->first_ms);
        measure(meeting, approach->first_ms);
        emit(lookout, meeting->pair, was_near ? CHANGE_MOVED_APART : CHANGE_NEAR,
             approach->first_ms);
        if (was_near)
            g_clear_pointer(&meeting->pair, pair_free);
        if (++approach->first_ms > approach->last_ms)
            break;
    }
    if (meeting->pair)
        measure(meeting, approach->last_ms);
}

static void meet(struct lookout *lookout, struct trail *trail, struct trail *other) {
    struct stride own = trail_stride(trail, trail->count - 1);
    struct meeting meeting = {trail, other, other->gathered_pair};
    for (uint32_t i = trail_find(other, stride_first_ms(own)); i < other->count; i++) {
        struct stride others = trail_stride(other, i);
        if (stride_first_ms(others) > own.to->time_ms)
            break;
        meeting.approach =
            (struct approach){own, others, MAX(stride_first_ms(own), stride_first_ms(others)),
                              MIN(own.to->time_ms, others.to->time_ms)};
        follow_approach(lookout, &meeting);
        if (meeting.pair && fix_ends_leg(&other->fixes[i]) && others.to->time_ms <= own.to->time_ms)
            end_pair(lookout, g_steal_pointer(&meeting.pair), &other->fixes[i],
                     lookout_patience_ms(lookout, &other->fixes[i]));
    }
}

static void gather(struct lookout *lookout, struct trail *neighbour, struct near_pair *pair) {
    neighbour->gathering = lookout->gatherings;
    neighbour->gathered_pair = pair;
    g_ptr_array_add(lookout->neighbours, neighbour);
}

static void gather_partners(struct lookout *lookout, struct trail *trail) {
    g_ptr_array_set_size(lookout->neighbours, 0);
    trail->gathering = ++lookout->gatherings;
    for (size_t i = 0; i < trail_pair_count(trail); i++)
        gather(lookout, pair_other(trail->pairs->pdata[i], trail), trail->pairs->pdata[i]);
}

struct stranger_search {
    struct lookout *lookout;
    size_t full_count;
};

static bool gather_stranger(void *context, void *owner) {
    struct stranger_search *search = context;
    struct trail *stranger = owner;
    if (stranger->gathering == search->lookout->gatherings)
        return true;
    if (is_full(search->lookout, stranger))
        return ++search->full_count < CROWD_PATIENCE * search->lookout->most_pairs;
    gather(search->lookout, stranger, NULL);
    return true;
}

static int compare_ids(const void *a, const void *b) {
    return text_order((*(struct trail *const *)a)->id, (*(struct trail *const *)b)->id);
}

static struct swept_box last_box(const struct lookout *lookout, const struct trail *trail) {
    return swept_box_of(trail_stride(trail, trail->count - 1), lookout->near);
}

void lookout_remember(struct lookout *lookout, struct trail *trail) {
    struct swept_box box = last_box(lookout, trail);
    stride_index_add(lookout->index, &box, trail);
}

bool lookout_compare(struct lookout *lookout, struct trail *trail) {
    struct swept_box box = last_box(lookout, trail);
    struct stranger_search search = {lookout};
    bool was_full = is_full(lookout, trail);
    gather_partners(lookout, trail);
    if (!was_full)
        stride_index_search(lookout->index, &box, gather_stranger, &search);
    /* The index has another order after a restart. */
    g_ptr_array_sort(lookout->neighbours, compare_ids);
    for (guint i = 0; i < lookout->neighbours->len; i++)
        meet(lookout, trail, lookout->neighbours->pdata[i]);
    lookout_remember(lookout, trail);
    return !was_full && !is_full(lookout, trail) && search.full_count == 0;
}

void lookout_end_leg(struct lookout *lookout, struct trail *trail, uint8_t flag) {
    struct fix *last = trail_last(trail);
    last->flags |= flag;
    gather_partners(lookout, trail);
    g_ptr_array_sort(lookout->neighbours, compare_ids);
    for (guint i = 0; i < lookout->neighbours->len; i++) {
        const struct trail *other = lookout->neighbours->pdata[i];
        int64_t patience_ms = lookout_patience_ms(lookout, last);
        /* Of two that fell silent at once, the one that expires first decides. */
        if (trail_last_ms(other) == last->sighting.time_ms)
            patience_ms = MIN(patience_ms, lookout_patience_ms(lookout, trail_last(other)));
        if (trail_last_ms(other) >= last->sighting.time_ms)
            end_pair(lookout, other->gathered_pair, last, patience_ms);
    }
}
