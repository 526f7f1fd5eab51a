#include "bolts/fence/tracker.h"

#include "bolts/common/legs.h"
#include "core/array.h"
#include "core/value_order.h"

enum {
    MOST_TIED_POINTS = 256,
    REMEMBER_MS = 10 * MINUTE_MS, /* After expiry, so that a repeat fires nothing. */
    FEWEST_WORTH_FORGETTING = 1024,
};

enum field {
    FIELD_TYPE = 1,
    FIELD_ZONE,
    FIELD_REASON,
    FIELD_INTERPOLATED,
    FIELD_DIRECTION,
};

const char *const fence_event_fields[] = {"event_id",     "type",      "zone", "reason",
                                          "interpolated", "direction", NULL};

/* Event ids depend on these numbers. */
enum reason {
    REASON_MOVED,
    REASON_EXPIRED,
    REASON_ENDED,
    REASON_ZONE_REMOVED,
};

void tracker_start(struct tracker *tracker, struct task *task) {
    roster_init(&tracker->roster);
    tracker->judge = passage_judge_new(&tracker->map);
    tracker->events = ARRAY_NEW(struct fence_event);
    tracker->occasion = g_string_new(NULL);
    event_rows_init(&tracker->rows, task, fence_event_fields);
    tracker->clocks = CLOCKS_START;
    for (unsigned clock = 0; clock < CLOCK_COUNT; clock++)
        tracker->next_sweep_ms[clock] = TIME_MIN_MS;
}

void tracker_destroy(struct tracker *tracker) {
    event_rows_destroy(&tracker->rows);
    g_string_free(tracker->occasion, TRUE);
    g_array_unref(tracker->events);
    passage_judge_free(tracker->judge);
    roster_destroy(&tracker->roster);
    zone_map_destroy(&tracker->map);
}

static void emit_event(struct tracker *tracker, uint32_t number, const struct fence_event *event,
                       enum reason reason) {
    static const char *const types[] = {"enter", "exit", "dwell", "cross"}, *const reasons[] = {
                                                                                "moved", "expired",
                                                                                "ended",
                                                                                "zone_removed"};
    struct builder *table = &tracker->rows.table;
    const struct fenced_target *target = &tracker->roster.targets[number];
    struct text name = text_of(event->visit.fence->name);
    int64_t occasion[] = {event->type,     reason,       event->visit.entered_ms,
                          target->time_ms, target->ties, event->ordinal};
    id_table_copy_id(tracker->roster.ids, number, table);
    table_set(table, FIELD_TYPE, value_text(text_of(types[event->type])));
    table_set(table, FIELD_ZONE, value_text(name));
    table_set(table, FIELD_REASON, value_text(text_of(reasons[reason])));
    table_set(table, FIELD_INTERPOLATED, (struct value){VALUE_BOOLEAN, event->is_interpolated});
    if (event->type == EVENT_CROSS)
        table_set(table, FIELD_DIRECTION,
                  value_text(text_of(event->visit.flags & VISIT_WENT_LEFT ? "left" : "right")));
    buffer_append(g_string_truncate(tracker->occasion, 0), BYTES_OF(occasion));
    buffer_append(tracker->occasion, name);
    event_rows_add(&tracker->rows, event->time_ms, event->point, buffer_text(tracker->occasion));
}

static bool ends_earlier_stay(const struct fence_event *event) {
    return (event->type == EVENT_EXIT || event->type == EVENT_DWELL) &&
           (event->visit.entered_ms < event->time_ms || event->ordinal == 0);
}

/* Of two at one time, leaving comes before entering. */
static int compare_events(const void *a_pointer, const void *b_pointer) {
    const struct fence_event *a = a_pointer, *b = b_pointer;
    return a->time_ms != b->time_ms ? THREE_WAY(a->time_ms, b->time_ms)
           : ends_earlier_stay(a) != ends_earlier_stay(b)
               ? ends_earlier_stay(b) - ends_earlier_stay(a)
           : a->visit.fence != b->visit.fence ? strcmp(a->visit.fence->name, b->visit.fence->name)
                                              : THREE_WAY(a->ordinal, b->ordinal);
}

static void emit_events(struct tracker *tracker, uint32_t number, enum reason reason) {
    GArray *events = tracker->events;
    if (events->len > 1)
        qsort(events->data, events->len, sizeof(struct fence_event), compare_events);
    for (guint i = 0; i < events->len; i++)
        emit_event(tracker, number, &g_array_index(events, struct fence_event, i), reason);
    events->len = 0;
}

/* All of them, or for REASON_ZONE_REMOVED those to fences with no zone. */
static void end_visits(struct tracker *tracker, uint32_t number, enum reason reason,
                       int64_t time_ms) {
    struct fenced_target *target = &tracker->roster.targets[number];
    uint32_t kept = 0;
    for (size_t i = 0; i < target->visit_count; i++) {
        struct visit visit = target->visits[i];
        if (reason == REASON_ZONE_REMOVED && visit.fence->zone) {
            target->visits[kept++] = visit;
            continue;
        }
        visit.fence->visits--;
        if (visit.flags & VISIT_IS_AT_LINE)
            continue;
        visit.fence->targets--;
        ARRAY_ADD(tracker->events, struct fence_event) =
            (struct fence_event){EVENT_EXIT, visit, MIN(time_ms, TIME_MAX_MS), target->point};
    }
    target->visits = g_renew(struct visit, target->visits, target->visit_count = kept);
    target->flags &= reason == REASON_ZONE_REMOVED ? UINT8_MAX : (uint8_t)~FENCED_IS_PRESENT;
    emit_events(tracker, number, reason);
}

static int64_t patience_ms(const struct tracker *tracker, const struct fenced_target *target) {
    return expiry_after_ms(&tracker->expiry, target->source, target->flags);
}

/* A target is silent from when it was last heard, so one whose clock is behind does not flap. */
static int64_t due_ms(const struct tracker *tracker, const struct fenced_target *target) {
    return target->time_ms == TIME_NONE
               ? INT64_MAX
               : target->heard_ms + patience_ms(tracker, target) + tracker->lateness_ms;
}

static void expect_expiry(struct tracker *tracker, const struct fenced_target *target) {
    int64_t *next_sweep_ms = &tracker->next_sweep_ms[clock_of(target->source)];
    *next_sweep_ms = MIN(*next_sweep_ms, due_ms(tracker, target));
}

static void expire(struct tracker *tracker, uint32_t number) {
    const struct fenced_target *target = &tracker->roster.targets[number];
    end_visits(tracker, number, REASON_EXPIRED, target->time_ms + patience_ms(tracker, target));
}

/* For a report with the time of the last. Otherwise it notes where that one was. */
static bool is_repeat(struct fenced_target *target, struct point point, uint8_t flags) {
    if (flags & REPORT_UNTIMED)
        return false;
    const GArray *tied = target->rarities ? target->rarities->tied_points : NULL;
    bool was_seen = load_word(&point) == load_word(&target->point);
    for (guint i = 0; tied && i < tied->len; i++)
        was_seen |= load_word(&point) == load_word(&g_array_index(tied, struct point, i));
    if (was_seen && (!(flags & REPORT_END) || (target->flags & REPORT_END)))
        return true;
    if (!tied)
        tied = rarities_of(target)->tied_points = g_array_new(FALSE, FALSE, sizeof(struct point));
    g_array_append_vals(target->rarities->tied_points, &target->point,
                        tied->len < MOST_TIED_POINTS);
    return false;
}

bool tracker_take(struct tracker *tracker, const struct batch *batch, size_t row, uint32_t number,
                  int64_t heard_ms) {
    struct fenced_target *target = &tracker->roster.targets[number];
    int64_t time_ms = batch->times_ms[row];
    uint8_t flags = batch->flags[row];
    bool is_tie = G_UNLIKELY(time_ms == target->time_ms) && (target->flags & FENCED_IS_KNOWN);
    if (G_UNLIKELY(time_ms < target->time_ms) ||
        (is_tie && is_repeat(target, batch->points[row], flags)))
        return is_tie;
    /* When another feed last heard it means nothing by this one's clock. */
    if (G_UNLIKELY(target->source != batch->sources[row]))
        target->heard_ms = heard_ms;
    if ((target->flags & FENCED_IS_PRESENT) && target->time_ms != TIME_NONE &&
        G_UNLIKELY(time_ms >= target->time_ms + patience_ms(tracker, target) ||
                   heard_ms >= due_ms(tracker, target)))
        expire(tracker, number);
    if (G_UNLIKELY(target->rarities) && !is_tie) {
        g_clear_pointer(&target->rarities->tied_points, g_array_unref);
        rarities_tidy(target);
    }
    bool is_joined = (target->flags & FENCED_IS_PRESENT) && !is_tie &&
                     leg_goes_on(target->time_ms, target->flags, time_ms, tracker->gap_ms);
    judge_passage(tracker->judge, target, (struct passage){batch, row, is_joined}, tracker->events);
    target->time_ms = time_ms;
    target->heard_ms = MAX(target->heard_ms, MAX(heard_ms, time_ms));
    target->point = batch->points[row];
    target->ties = is_tie ? target->ties + 1 : 0;
    target->source = batch->sources[row];
    target->flags = (flags & (REPORT_END | REPORT_AIRCRAFT)) | FENCED_IS_KNOWN | FENCED_IS_PRESENT;
    expect_expiry(tracker, target);
    if (tracker->events->len > 0)
        emit_events(tracker, number, REASON_MOVED);
    if (G_UNLIKELY(flags & REPORT_END))
        end_visits(tracker, number, REASON_ENDED, time_ms);
    return true;
}

static bool is_silent(const struct tracker *tracker, const struct fenced_target *target,
                      int64_t now_ms) {
    return (target->flags & FENCED_IS_PRESENT) && target->waiting == 0 &&
           due_ms(tracker, target) <= now_ms;
}

bool tracker_needs_sweep(const struct tracker *tracker) {
    bool is_due = false;
    for (unsigned clock = 0; clock < CLOCK_COUNT; clock++)
        is_due |= tracker->clocks.of[clock].now_ms >= tracker->next_sweep_ms[clock];
    return is_due;
}

bool *tracker_sweep(struct tracker *tracker) {
    size_t count = roster_count(&tracker->roster), forgotten = 0;
    g_autofree bool *kept = g_new(bool, count);
    for (unsigned clock = 0; clock < CLOCK_COUNT; clock++)
        tracker->next_sweep_ms[clock] = INT64_MAX;
    for (uint32_t number = 0; number < count; number++) {
        const struct fenced_target *target = &tracker->roster.targets[number];
        struct stream_time time = tracker->clocks.of[clock_of(target->source)];
        if (is_silent(tracker, target, time.now_ms))
            expire(tracker, number);
        bool is_present = target->flags & FENCED_IS_PRESENT;
        if (is_present)
            expect_expiry(tracker, target);
        kept[number] = is_present || target->waiting > 0 ||
                       ((target->flags & FENCED_IS_KNOWN) &&
                        (time.reported_ms == TIME_NONE ||
                         due_ms(tracker, target) > time.reported_ms - REMEMBER_MS));
        forgotten += !kept[number];
    }
    return forgotten >= FEWEST_WORTH_FORGETTING + count / 8 ? g_steal_pointer(&kept) : NULL;
}

/* For a feed that is behind the stream, a zone goes by the feed's own clock. */
static int64_t removal_ms(const struct tracker *tracker, const struct fenced_target *target,
                          int64_t now_ms) {
    int64_t own_ms = tracker->clocks.of[clock_of(target->source)].now_ms;
    bool is_behind = own_ms != TIME_NONE && own_ms < tracker->clocks.of[OWN_CLOCKS].now_ms;
    return is_behind ? MIN(own_ms, now_ms) : now_ms;
}

void tracker_close_fences(struct tracker *tracker, const GSList *fences, int64_t now_ms) {
    size_t visits = 0;
    for (const GSList *link = fences; link; link = link->next)
        visits += ((const struct fence *)link->data)->visits;
    for (uint32_t number = 0; visits > 0; number++) {
        const struct fenced_target *target = &tracker->roster.targets[number];
        size_t ending = 0;
        for (size_t i = 0; i < target->visit_count; i++)
            ending += !target->visits[i].fence->zone;
        visits -= ending;
        int64_t removed_ms = removal_ms(tracker, target, now_ms);
        if (ending > 0 && is_silent(tracker, target, removed_ms))
            expire(tracker, number);
        else if (ending > 0)
            end_visits(tracker, number, REASON_ZONE_REMOVED, MAX(removed_ms, target->time_ms));
    }
    for (const GSList *link = fences; link; link = link->next)
        zone_map_drop(&tracker->map, link->data);
    /* With no zones nobody is followed, so the next report must not be joined to the last. */
    for (size_t number = 0;
         tracker->map.fence_count == 0 && number < roster_count(&tracker->roster); number++)
        tracker->roster.targets[number].flags &= (uint8_t)~FENCED_IS_PRESENT;
}
