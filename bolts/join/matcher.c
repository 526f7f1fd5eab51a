#include "bolts/join/matcher.h"

#include "bolts/common/distance.h"
#include "bolts/join/judge.h"
#include "core/value_order.h"
#include "geo/atlas.h"
#include "geo/gazetteer.h"

#define SEARCH_MARGIN_M 1 /* More than distances are off by. */

struct matcher {
    struct match_rule rule;
    enum relation relation; /* Intersects, for a predicate that measures. */
    int64_t most_mm;
    bool has_areas; /* Or collections, which may hold some. */
    struct atlas *atlas;
    struct judge judge;
    GArray *candidates; /* Hits. */
    const struct right_side *right;
    const uint32_t *row_keys;
    struct gazetteer *gazetteer; /* NULL until something nearest is sought. */
};

struct matcher *matcher_new(const struct right_side *right, struct match_rule rule) {
    static const enum relation relations[PREDICATE_NEAREST + 1] = {
        RELATION_INTERSECTS, RELATION_WITHIN,   RELATION_CONTAINS,   RELATION_TOUCHES,
        RELATION_CROSSES,    RELATION_OVERLAPS, RELATION_INTERSECTS, RELATION_INTERSECTS};
    struct matcher *matcher = g_new(struct matcher, 1);
    *matcher = (struct matcher){rule,
                                relations[rule.predicate],
                                distance_rounded_mm(rule.distance_m),
                                .atlas = atlas_new(),
                                {relater_new()},
                                g_array_new(FALSE, FALSE, sizeof(atlas_hit)),
                                right};
    for (size_t i = 0; i < right_count(right); i++) {
        const struct right_feature *feature = right_feature(right, i);
        uint32_t number = atlas_add(matcher->atlas, feature->shape, feature->radius_m);
        matcher->has_areas |= figure_is_area(atlas_figure(matcher->atlas, number)) ||
                              feature->shape->type == SHAPE_COLLECTION;
    }
    return matcher;
}

void matcher_free(struct matcher *matcher) {
    atlas_free(matcher->atlas);
    g_clear_pointer(&matcher->gazetteer, gazetteer_free);
    relater_free(matcher->judge.relater);
    g_array_unref(matcher->candidates);
    g_free(matcher);
}

void matcher_set_keys(struct matcher *matcher, const uint32_t *row_keys) {
    matcher->row_keys = row_keys;
}

static bool shares_key(const struct matcher *matcher, size_t row, uint32_t number) {
    return !matcher->row_keys ||
           matcher->row_keys[row] == right_feature(matcher->right, number)->key;
}

static int compare_hits(const void *a, const void *b) {
    return THREE_WAY(*(const atlas_hit *)a, *(const atlas_hit *)b);
}

static void gather_candidates(struct matcher *matcher, struct envelope envelope) {
    const atlas_hit *hits;
    size_t count = atlas_find(matcher->atlas, box_of_envelope(envelope), &hits);
    g_array_append_vals(matcher->candidates, hits, (guint)count);
}

/* Those in an envelope that may stick out past 180, in order; one may be there twice. */
static const GArray *find_candidates(struct matcher *matcher, struct envelope envelope) {
    g_array_set_size(matcher->candidates, 0);
    gather_candidates(matcher, envelope);
    double turn = envelope.west < -180 ? 360 : envelope.east > 180 ? -360 : 0;
    if (turn != 0)
        gather_candidates(matcher, (struct envelope){envelope.west + turn, envelope.south,
                                                     envelope.east + turn, envelope.north});
    g_array_sort(matcher->candidates, compare_hits);
    return matcher->candidates;
}

/* Each is several pointers away in cold memory. So all take each step together. */
static void prefetch_shapes(struct matcher *matcher, const GArray *candidates) {
    for (int step = 0; step < 3; step++)
        for (guint i = 0; i < candidates->len; i++) {
            const struct shape *shape =
                atlas_figure(matcher->atlas, hit_number(g_array_index(candidates, atlas_hit, i)))
                    ->shape;
            if (step > 0 && shape->parts)
                shape = shape->parts;
            __builtin_prefetch(step < 2 ? (const void *)shape : shape->positions);
            __builtin_prefetch(&shape->parts);
        }
}

static void match_candidates(struct matcher *matcher, struct figure *left, size_t row,
                             struct matches *matches) {
    bool is_by_distance = matcher->rule.predicate == PREDICATE_WITHIN_DISTANCE;
    struct envelope envelope = left->shape->envelope;
    const GArray *candidates = find_candidates(
        matcher, is_by_distance ? envelope_reach(envelope, matcher->rule.distance_m) : envelope);
    prefetch_shapes(matcher, candidates);
    uint32_t last = NO_FEATURE;
    for (guint i = 0; i < candidates->len; i++) {
        uint32_t number = hit_number(g_array_index(candidates, atlas_hit, i));
        if (number == last || !shares_key(matcher, row, number))
            continue;
        struct figure *right = atlas_figure(matcher->atlas, last = number);
        int64_t distance_mm =
            is_by_distance ? distance_rounded_mm(judge_distance_m(&matcher->judge, left, right,
                                                                  matcher->rule.distance_m))
                           : 0;
        if (is_by_distance ? distance_mm <= matcher->most_mm
                           : judge_relation(&matcher->judge, matcher->relation, left, right))
            matches_add(matches, row, number, distance_mm);
    }
}

static bool point_matches(struct matcher *matcher, struct point point, uint32_t number) {
    struct position position = position_of_point(point);
    struct shape shape = shape_of_position(&position);
    return judge_relation(&matcher->judge, matcher->relation,
                          &(struct figure){.kind = FIGURE_OTHER, .shape = &shape},
                          atlas_figure(matcher->atlas, number));
}

/* A feature's group is its key, which is zero in a join without keys. */
static struct gazetteer *gazetteer_of(struct matcher *matcher) {
    G_STATIC_ASSERT(KEY_NONE == NO_GROUP);
    if (G_LIKELY(matcher->gazetteer))
        return matcher->gazetteer;
    size_t count = right_count(matcher->right);
    g_autofree struct outline *outlines = g_new(struct outline, count);
    for (uint32_t i = 0; i < count; i++) {
        const struct figure *figure = atlas_figure(matcher->atlas, i);
        outlines[i] = (struct outline){figure->shape, figure->radius_m,
                                       right_feature(matcher->right, i)->key};
    }
    struct gazetteer_rule rule = {distance_bound_m(matcher->most_mm), distance_bound_m(0),
                                  matcher->rule.wants_distances};
    return matcher->gazetteer = gazetteer_new(outlines, count, rule);
}

struct nearest {
    struct matcher *matcher;
    struct figure *left;
    uint32_t feature;
    int64_t distance_mm;
    double spread_m; /* Of the left shape about its middle, with a margin. */
};

static void compete(struct nearest *best, uint32_t number, int64_t distance_mm) {
    if (distance_mm < best->distance_mm ||
        (distance_mm == best->distance_mm && number < best->feature)) {
        best->feature = number;
        best->distance_mm = distance_mm;
    }
}

static double measure(void *context, uint32_t number) {
    struct nearest *best = context;
    struct matcher *matcher = best->matcher;
    compete(best, number,
            distance_rounded_mm(judge_distance_m(&matcher->judge, best->left,
                                                 atlas_figure(matcher->atlas, number),
                                                 distance_bound_m(best->distance_mm))));
    return distance_bound_m(best->distance_mm) + best->spread_m;
}

static void seek_from_shape(struct nearest *best, uint32_t key) {
    struct envelope envelope = best->left->shape->envelope;
    best->spread_m = envelope_radius_m(envelope) + SEARCH_MARGIN_M;
    gazetteer_approach(gazetteer_of(best->matcher), key, envelope_middle(envelope),
                       (struct gazetteer_seeker){
                           distance_bound_m(best->distance_mm) + best->spread_m, best, measure});
}

/* A finalist is measured only if its millimetre is in doubt, and matters. */
static void seek_from_point(struct nearest *best, uint32_t key, struct point point) {
    const struct finalist *finalists;
    size_t count = gazetteer_find(gazetteer_of(best->matcher), key, point, &finalists);
    bool only_limit_matters = count == 1 && !best->matcher->rule.wants_distances;
    for (size_t i = 0; i < count; i++) {
        int64_t most_mm = distance_rounded_mm(finalists[i].most_m);
        if (most_mm == distance_rounded_mm(finalists[i].least_m) ||
            (only_limit_matters && most_mm <= best->distance_mm))
            compete(best, finalists[i].outline, most_mm);
        else
            measure(best, finalists[i].outline);
    }
    /* As among areas, one that it meets comes before those that only round to no distance. */
    uint32_t met = NO_FEATURE;
    for (size_t i = 0; count > 1 && best->distance_mm == 0 && i < count; i++)
        if (finalists[i].outline < met && point_matches(best->matcher, point, finalists[i].outline))
            best->feature = met = finalists[i].outline;
}

/* After a row's matches from `first` on. To meet a feature is the quickest way to be nearest.
 * `point` is NULL for a shape. */
static inline void settle(struct matcher *matcher, struct figure *left, const struct point *point,
                          size_t row, size_t first, struct matches *matches) {
    if (matcher->rule.predicate == PREDICATE_NEAREST && matches->count > first) {
        matches->count = first + 1;
    } else if (matcher->rule.predicate == PREDICATE_NEAREST) {
        struct nearest best = {matcher, left, NO_FEATURE, matcher->most_mm};
        uint32_t key = matcher->row_keys ? matcher->row_keys[row] : 0;
        if (point)
            seek_from_point(&best, key, *point);
        else
            seek_from_shape(&best, key);
        matches_add_if(matches, best.feature != NO_FEATURE, row, best.feature, best.distance_mm);
    }
    if (matcher->rule.keeps_unmatched && matches->count == first)
        matches_add(matches, row, NO_FEATURE, 0);
}

/* Nothing is ever removed from the atlas, so each cell's hits are in order. */
static inline void match_point(struct matcher *matcher, struct point point, size_t row,
                               bool wants_inside, struct matches *matches) {
    const atlas_hit *hits;
    size_t count = atlas_find_point(matcher->atlas, point, &hits);
    for (size_t i = 0; i < count; i++)
        if (shares_key(matcher, row, hit_number(hits[i])) &&
            (hit_covers(hits[i]) ? wants_inside
                                 : point_matches(matcher, point, hit_number(hits[i]))))
            matches_add(matches, row, hit_number(hits[i]), 0);
}

static void settle_point(struct matcher *matcher, struct point point, size_t row, size_t first,
                         struct matches *matches) {
    struct position position = position_of_point(point);
    struct shape shape = shape_of_position(&position);
    struct figure left = {.kind = FIGURE_OTHER, .shape = &shape};
    if (matcher->rule.predicate == PREDICATE_WITHIN_DISTANCE)
        match_candidates(matcher, &left, row, matches);
    settle(matcher, &left, &point, row, first, matches);
}

size_t matcher_match_points(struct matcher *matcher, const struct point *points, size_t first,
                            size_t end, struct matches *matches) {
    bool wants_inside = matcher->rule.predicate != PREDICATE_WITHIN_DISTANCE &&
                        (relation_locations(matcher->relation) & LOCATION_INSIDE);
    bool is_plain = !predicate_measures(matcher->rule.predicate) && !matcher->rule.keeps_unmatched;
    bool has_keys = matcher->row_keys != NULL;
    /* A search by distance finds the points and lines that are met anyway. */
    bool looks_at_place = matcher->rule.predicate == PREDICATE_NEAREST
                              ? matcher->has_areas
                              : matcher->rule.predicate != PREDICATE_WITHIN_DISTANCE;
    uint32_t numbers[ATLAS_MOST_POINTS];
    size_t row = first;
    end = MIN(end, first + ATLAS_MOST_POINTS);
    atlas_settle_points(matcher->atlas, points + first, end - first, numbers);
    for (; row < end && matches->count < BATCH_ROWS; row++) {
        size_t before = matches->count;
        uint32_t number = numbers[row - first];
        if (G_LIKELY(number != ATLAS_UNSETTLED && !has_keys))
            matches_add_if(matches, wants_inside & (number != ATLAS_NOTHING), row, number, 0);
        else if (looks_at_place)
            match_point(matcher, points[row], row, wants_inside, matches);
        if (!is_plain)
            settle_point(matcher, points[row], row, before, matches);
    }
    return row;
}

bool matcher_match_shape(struct matcher *matcher, const struct shape *shape, size_t row,
                         struct matches *matches, struct error *error) {
    size_t first = matches->count;
    struct figure left = figure_make(shape, 0);
    relater_hold(matcher->judge.relater, shape);
    matcher->judge.has_failed = false;
    match_candidates(matcher, &left, row, matches);
    settle(matcher, &left, NULL, row, first, matches);
    relater_hold(matcher->judge.relater, NULL);
    figure_destroy(&left);
    if (!matcher->judge.has_failed)
        return true;
    matches->count = first;
    return error_set(error, ERROR_INPUT, "the geometry is invalid, and cannot be compared");
}
