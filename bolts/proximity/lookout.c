#include "bolts/proximity/lookout.h"

/* Of the separation, these are far more than rounding takes: from a sum, and from a leash. */
#define SHARE_ROUNDING 1e-6
#define LEASH_ROUNDING 1e-3

enum {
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
    neighbours_init(&lookout->neighbours, lookout->near, lookout->most_pairs);
    lookout->occasion = g_string_new(NULL);
    event_rows_init(&lookout->rows, task, proximity_event_fields);
}

void lookout_destroy(struct lookout *lookout) {
    event_rows_destroy(&lookout->rows);
    g_string_free(lookout->occasion, TRUE);
    neighbours_destroy(&lookout->neighbours);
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
    neighbours_part(&lookout->neighbours, pair);
}

/* Two targets, with the approach of one's newest stride, `a`, to one of the other's. */
struct meeting {
    struct trail *trail, *other;
    struct near_pair *pair; /* NULL while they are not near. */
    struct approach approach;
};

static void measure(const struct meeting *meeting, int64_t time_ms) {
    const struct approach *approach = &meeting->approach;
    bool is_first = meeting->pair->trails[0] == meeting->trail;
    pair_measure(meeting->pair, is_first ? approach->a : approach->b,
                 is_first ? approach->b : approach->a, time_ms);
}

static void follow_approach(struct lookout *lookout, struct meeting *meeting) {
    struct approach *approach = &meeting->approach;
    while (meeting->pair || !(trail_is_full(&lookout->neighbours, meeting->trail) ||
                              trail_is_full(&lookout->neighbours, meeting->other))) {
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
            neighbours_part(&lookout->neighbours, g_steal_pointer(&meeting->pair));
        if (++approach->first_ms > approach->last_ms)
            break;
    }
    if (meeting->pair)
        measure(meeting, approach->last_ms);
}

/* Each target may use half of what the pair lacks of parting, from the start of its last stride.
 * That needs both those strides to have been compared last. */
static void set_leashes(const struct lookout *lookout, const struct meeting *meeting) {
    const struct approach *approach = &meeting->approach;
    const struct fix *others = trail_last(meeting->other);
    double shares[] = {stride_share(approach->a, lookout->apart),
                       stride_share(approach->b, lookout->apart)};
    double most = MAX(shares[0], shares[1]), spare = 0;
    if (most < 0.5 && approach->b.to == &others->sighting && !fix_ends_leg(others))
        spare = (1 - LEASH_ROUNDING - approach_last_share(approach, lookout->apart)) / 2;
    for (int i = 0; i < 2; i++) {
        const struct trail *trail = i == 0 ? meeting->trail : meeting->other;
        pair_leash(meeting->pair, trail,
                   most < spare ? trail->travelled - shares[i] + spare : NO_LEASH);
    }
}

static void meet(void *context, struct trail *trail, struct trail *other) {
    struct lookout *lookout = context;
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
    if (meeting.pair && meeting.approach.a.to)
        set_leashes(lookout, &meeting);
    else if (meeting.pair)
        pair_unleash(meeting.pair);
}

bool lookout_compare(struct lookout *lookout, struct trail *trail) {
    if (trail->pair_count > 0)
        trail->travelled +=
            stride_share(trail_stride(trail, trail->count - 1), lookout->apart) + SHARE_ROUNDING;
    return neighbours_visit(&lookout->neighbours, trail,
                            lookout_patience_ms(lookout, trail_last(trail)),
                            (struct visitor){meet, lookout});
}

static void leave(void *context, struct trail *trail, struct trail *other) {
    struct lookout *lookout = context;
    const struct fix *last = trail_last(trail);
    int64_t patience_ms = lookout_patience_ms(lookout, last);
    /* Of two that fell silent at once, the one that expires first decides. */
    if (trail_last_ms(other) == last->sighting.time_ms)
        patience_ms = MIN(patience_ms, lookout_patience_ms(lookout, trail_last(other)));
    if (trail_last_ms(other) >= last->sighting.time_ms)
        end_pair(lookout, other->gathered_pair, last, patience_ms);
}

void lookout_end_leg(struct lookout *lookout, struct trail *trail, uint8_t flag) {
    trail_unleash(trail);
    trail_last(trail)->flags |= flag;
    neighbours_visit_partners(&lookout->neighbours, trail, (struct visitor){leave, lookout});
}
