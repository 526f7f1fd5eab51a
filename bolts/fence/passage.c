/* Places along a passage are fractions of its hop: 0 is the last report, and 1 the new one. */
#include "bolts/fence/passage.h"

#include "core/array.h"
#include "core/time.h"
#include "core/value_order.h"

#include <float.h>

#define NOWHERE (-1.0)
#define JUST_BEFORE_END (1 - DBL_EPSILON)
#define SEAM                                                                                       \
    1e-9 /* Parts that are this close join, as those of a polygon that is split at 180.            \
          */

enum {
    MOST_MARGIN_STEPS = 32
};

/* A part of the hop that is in an area, or a crossing of a line. */
struct finding {
    struct fence *fence;
    unsigned flags; /* As of a visit. */
    struct span span;
};

struct passage_judge {
    struct zone_map *map;
    GArray *findings, *visits, *spans, *meetings;

    struct passage passage;
    struct hop hop;
    struct point to;
    int64_t from_ms, to_ms;
    GArray *events;
};

struct passage_judge *passage_judge_new(struct zone_map *map) {
    struct passage_judge *judge = g_new(struct passage_judge, 1);
    *judge = (struct passage_judge){map, ARRAY_NEW(struct finding), ARRAY_NEW(struct visit),
                                    ARRAY_NEW(struct span), ARRAY_NEW(struct meeting)};
    return judge;
}

void passage_judge_free(struct passage_judge *judge) {
    g_array_unref(judge->findings);
    g_array_unref(judge->visits);
    g_array_unref(judge->spans);
    g_array_unref(judge->meetings);
    g_free(judge);
}

static bool applies(const struct passage_judge *judge, uint32_t figure) {
    struct evaluator *evaluator =
        judge->map->has_had_filters ? judge->map->evaluators->pdata[figure] : NULL;
    return !evaluator || evaluator_test(evaluator, judge->passage.batch, judge->passage.row);
}

static void add_finding(struct passage_judge *judge, const struct figure *figure, unsigned flags,
                        struct span span) {
    ARRAY_ADD(judge->findings, struct finding) = (struct finding){figure->owner, flags, span};
}

static void find_at_point(struct passage_judge *judge) {
    struct atlas *atlas = judge->map->atlas;
    const atlas_hit *hits;
    for (size_t i = 0, count = atlas_find_point(atlas, judge->to, &hits); i < count; i++) {
        struct figure *figure = atlas_figure(atlas, hit_number(hits[i]));
        if ((hit_covers(hits[i]) ||
             (figure_is_area(figure) &&
              figure_locate(figure, position_of_point(judge->to)) != LOCATION_OUTSIDE)) &&
            applies(judge, hit_number(hits[i])))
            add_finding(judge, figure, 0, (struct span){1, 1});
    }
}

static void find_along(struct passage_judge *judge, struct point from, struct point to,
                       double first, double last) {
    struct atlas *atlas = judge->map->atlas;
    struct box box = {MIN(from.lon_e7, to.lon_e7), MIN(from.lat_e7, to.lat_e7),
                      MAX(from.lon_e7, to.lon_e7), MAX(from.lat_e7, to.lat_e7)};
    const atlas_hit *hits;
    size_t count = atlas_find(atlas, box, &hits);
    if (count == 0)
        return;
    struct way way = {position_of_point(from), position_of_point(to), first, last};
    for (size_t i = 0; i < count; i++) {
        struct figure *figure = atlas_figure(atlas, hit_number(hits[i]));
        bool is_line = !hit_covers(hits[i]) && !figure_is_area(figure);
        GArray *found = is_line ? judge->meetings : judge->spans;
        found->len = 0;
        if (hit_covers(hits[i]))
            ARRAY_ADD(found, struct span) = (struct span){first, last};
        else if (is_line)
            figure_find_crossings(figure, way, found);
        else
            figure_find_spans(figure, way, found, judge->meetings);
        if (found->len == 0 || !applies(judge, hit_number(hits[i])))
            continue;
        for (guint j = 0; !is_line && j < found->len; j++)
            add_finding(judge, figure, 0, g_array_index(found, struct span, j));
        for (guint j = 0; is_line && j < found->len; j++) {
            struct meeting crossing = g_array_index(found, struct meeting, j);
            add_finding(judge, figure, VISIT_IS_AT_LINE | (crossing.turn > 0 ? VISIT_IS_LEFT : 0),
                        (struct span){crossing.fraction, crossing.fraction});
        }
    }
}

static void find(struct passage_judge *judge) {
    struct hop hop = judge->hop;
    if (!judge->passage.is_joined || (hop.east_e7 == 0 && hop.north_e7 == 0)) {
        find_at_point(judge);
    } else if (hop.from.lon_e7 + (int64_t)hop.east_e7 == judge->to.lon_e7) {
        find_along(judge, hop.from, judge->to, 0, 1);
    } else {
        struct point near = hop.east_e7 ? hop_crossing(hop) : hop.from,
                     far = {-near.lon_e7, near.lat_e7};
        double fraction = hop.east_e7 ? (double)(near.lon_e7 - hop.from.lon_e7) / hop.east_e7 : 0;
        fraction = MAX(fraction, SEAM / 2);
        find_along(judge, hop.from, near, 0, MIN(fraction, JUST_BEFORE_END));
        find_along(judge, far, judge->to, fraction, 1);
    }
}

static struct point point_at(const struct passage_judge *judge, double fraction) {
    if (fraction >= 1)
        return judge->to;
    struct hop hop = judge->hop;
    int64_t lon_e7 = hop.from.lon_e7 + llround(hop.east_e7 * fraction);
    lon_e7 += lon_e7 > LON_MAX_E7 ? -FULL_CIRCLE_E7 : lon_e7 < -LON_MAX_E7 ? FULL_CIRCLE_E7 : 0;
    return (struct point){(int32_t)lon_e7,
                          (int32_t)(hop.from.lat_e7 + llround(hop.north_e7 * fraction))};
}

static int64_t time_at(const struct passage_judge *judge, double fraction) {
    return fraction >= 1
               ? judge->to_ms
               : judge->from_ms + llround((double)(judge->to_ms - judge->from_ms) * fraction);
}

static void add_event(struct passage_judge *judge, enum fence_event_type type,
                      const struct visit *visit, double fraction) {
    const struct fence_event *events = (void *)judge->events->data;
    guint count = judge->events->len;
    uint32_t ordinal = count > 0 && events[count - 1].visit.fence == visit->fence
                           ? events[count - 1].ordinal + 1
                           : 0;
    ARRAY_ADD(judge->events, struct fence_event) =
        (struct fence_event){type,
                             *visit,
                             time_at(judge, fraction),
                             point_at(judge, fraction),
                             fraction > 0 && fraction < 1,
                             ordinal};
}

/* For a place outside the visit's zone. */
static bool is_within_margin(const struct passage_judge *judge, const struct visit *visit,
                             double fraction) {
    const struct fence *fence = visit->fence;
    for (size_t i = 0; fence->margin_m > 0 && i < fence->zone->part_count; i++) {
        const struct figure *figure = atlas_figure(judge->map->atlas, fence->figures[i]);
        if (figure_is_area(figure) == !(visit->flags & VISIT_IS_AT_LINE) &&
            figure_is_near(figure, position_of_point(point_at(judge, fraction)), fence->margin_m) &&
            applies(judge, fence->figures[i]))
            return true;
    }
    return false;
}

/* Where a stretch that is outside the visit's zone is beyond its margin too; or NOWHERE. That is
 * also the `first` of one that starts at the last report. */
static double find_beyond_margin(const struct passage_judge *judge, const struct visit *visit,
                                 double first, double last) {
    double margin_m = visit->fence->margin_m;
    if (last == 1 && !is_within_margin(judge, visit, 1))
        return 1;
    if (margin_m == 0 || !judge->passage.is_joined)
        return first;
    first = MAX(first, 0);
    double most_m = hypot(judge->hop.east_e7, judge->hop.north_e7) * (last - first) * E7_M;
    int steps = (int)MIN(ceil(most_m / margin_m), MOST_MARGIN_STEPS);
    for (int step = 1; step < steps; step++)
        if (!is_within_margin(judge, visit, first + (last - first) * step / steps))
            return first + (last - first) * step / steps;
    return NOWHERE;
}

/* The target is known to have stayed up to that fraction. */
static void stay(struct passage_judge *judge, struct visit *visit, double fraction) {
    if (!judge->map->has_had_dwell || (visit->flags & VISIT_HAS_DWELT) ||
        visit->fence->dwell_ms == 0 || visit->entered_ms == TIME_NONE)
        return;
    int64_t due_ms = MAX(visit->entered_ms + visit->fence->dwell_ms, judge->from_ms);
    if (due_ms > time_at(judge, fraction))
        return;
    visit->flags |= VISIT_HAS_DWELT;
    add_event(judge, EVENT_DWELL, visit,
              judge->passage.is_joined
                  ? MIN((double)(due_ms - judge->from_ms) / (double)(judge->to_ms - judge->from_ms),
                        fraction)
                  : 1);
    struct fence_event *event =
        &g_array_index(judge->events, struct fence_event, judge->events->len - 1);
    event->time_ms = due_ms;
    event->is_interpolated = due_ms != judge->to_ms;
}

static void enter(struct passage_judge *judge, struct visit *visit, double fraction) {
    *visit = (struct visit){visit->fence, time_at(judge, fraction)};
    visit->fence->targets++;
    add_event(judge, EVENT_ENTER, visit, fraction);
}

/* Ends the visit if the stretch from `last_inside` to `last` calls for it, and says if it is on. */
static bool go_outside(struct passage_judge *judge, struct visit *visit, double last_inside,
                       double last) {
    double beyond =
        last > MAX(last_inside, 0) ? find_beyond_margin(judge, visit, last_inside, last) : NOWHERE;
    if (beyond == NOWHERE)
        return true;
    if (last_inside != NOWHERE)
        stay(judge, visit, last_inside);
    visit->fence->targets--;
    add_event(judge, EVENT_EXIT, visit, last_inside == NOWHERE ? beyond : last_inside);
    return false;
}

/* This and pass_line() return whether the visit is on at the end. */
static bool pass_area(struct passage_judge *judge, struct visit *visit, bool is_on,
                      const struct finding *next, const struct finding *end) {
    double last_inside = NOWHERE;
    while (next < end) {
        struct span span = next++->span;
        for (; next < end && next->span.first <= span.last + SEAM; next++)
            span.last = MAX(span.last, next->span.last);
        is_on = is_on && go_outside(judge, visit, last_inside, MIN(span.first, JUST_BEFORE_END));
        /* If it was there already, then the zone is new, or did not apply to it. */
        if (!is_on && (is_on = span.first > 0 || span.last == 1))
            enter(judge, visit, span.first > 0 ? span.first : 1);
        last_inside = span.last;
    }
    if ((is_on = is_on && go_outside(judge, visit, last_inside, 1)))
        stay(judge, visit, 1);
    return is_on;
}

static void cross(struct passage_judge *judge, struct visit *visit, double fraction) {
    visit->flags =
        VISIT_IS_AT_LINE | (visit->flags & VISIT_IS_LEFT ? VISIT_IS_LEFT | VISIT_WENT_LEFT : 0);
    add_event(judge, EVENT_CROSS, visit, fraction);
}

/* As go_outside(). Crossings within the margin count only if the target leaves it on the other
 * side. */
static bool go_from_line(struct passage_judge *judge, struct visit *visit, double last_crossing,
                         double last) {
    double beyond =
        visit->fence->margin_m == 0 ? last : find_beyond_margin(judge, visit, last_crossing, last);
    if (beyond != NOWHERE && !(visit->flags & VISIT_IS_LEFT) != !(visit->flags & VISIT_WENT_LEFT))
        cross(judge, visit, last_crossing == NOWHERE ? beyond : last_crossing);
    return beyond == NOWHERE;
}

static bool pass_line(struct passage_judge *judge, struct visit *visit, bool is_on,
                      const struct finding *next, const struct finding *end) {
    double last_crossing = NOWHERE;
    for (; next < end; last_crossing = next++->span.first, is_on = true) {
        is_on = is_on && go_from_line(judge, visit, last_crossing, next->span.first);
        visit->flags = next->flags | (visit->flags & VISIT_WENT_LEFT);
        if (!is_on)
            cross(judge, visit, next->span.first);
    }
    return go_from_line(judge, visit, last_crossing, 1);
}

static int compare_findings(const void *a_pointer, const void *b_pointer) {
    const struct finding *a = a_pointer, *b = b_pointer;
    int order = visits_order(a->fence, a->flags, b->fence, b->flags);
    return order ? order : THREE_WAY(a->span.first, b->span.first);
}

/* Goes through the findings and the visits side by side, and lists the visits that are on. */
static void pass_fences(struct passage_judge *judge, const struct fenced_target *target) {
    const struct finding *findings = (void *)judge->findings->data;
    size_t next = 0, old = 0, count = judge->findings->len;
    while (next < count || old < target->visit_count) {
        bool was_on =
            old < target->visit_count &&
            (next == count || visits_order(target->visits[old].fence, target->visits[old].flags,
                                           findings[next].fence, findings[next].flags) <= 0);
        struct visit visit =
            was_on ? target->visits[old++]
                   : (struct visit){findings[next].fence, TIME_NONE, findings[next].flags};
        size_t first = next;
        while (next < count && visits_order(visit.fence, visit.flags, findings[next].fence,
                                            findings[next].flags) == 0)
            next++;
        bool is_on = (visit.flags & VISIT_IS_AT_LINE ? pass_line : pass_area)(
            judge, &visit, was_on, findings + first, findings + next);
        if (is_on != was_on)
            visit.fence->visits += is_on ? 1 : (size_t)-1;
        if (is_on)
            ARRAY_ADD(judge->visits, struct visit) = visit;
    }
}

void judge_passage(struct passage_judge *judge, struct fenced_target *target,
                   struct passage passage, GArray *events) {
    judge->passage = passage;
    judge->to = passage.batch->points[passage.row];
    judge->hop = hop_between(target->point, judge->to);
    judge->findings->len = judge->visits->len = 0;
    find(judge);
    if (judge->findings->len == 0 && target->visit_count == 0)
        return;
    judge->from_ms = target->time_ms;
    judge->to_ms = passage.batch->times_ms[passage.row];
    judge->events = events;
    struct finding *findings = (void *)judge->findings->data;
    if (judge->findings->len > 2)
        qsort(findings, judge->findings->len, sizeof *findings, compare_findings);
    else if (judge->findings->len == 2 && compare_findings(&findings[0], &findings[1]) > 0)
        memcpy(findings, ((struct finding[]){findings[1], findings[0]}), 2 * sizeof *findings);
    pass_fences(judge, target);
    if (judge->visits->len != target->visit_count)
        target->visits =
            g_renew(struct visit, target->visits, target->visit_count = judge->visits->len);
    for (size_t i = 0; i < target->visit_count; i++)
        target->visits[i] = g_array_index(judge->visits, struct visit, i);
}
