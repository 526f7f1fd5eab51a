/* The limits that a plan sets on place, time and id. */
#include "core/names.h"
#include "filter/plan.h"

/* While they are worked on, ids are a set of strings, or NULL for any. */
struct limits {
    struct filter_bounds bounds;
    GHashTable *ids;
};

static struct limits nothing(void) {
    return (struct limits){{.first_ms = TIME_MAX_MS, .last_ms = TIME_MIN_MS},
                           g_hash_table_new(g_str_hash, g_str_equal)};
}

static bool is_nothing(const struct limits *limits) {
    const struct filter_bounds *bounds = &limits->bounds;
    return bounds->box_count == 0 || (limits->ids && g_hash_table_size(limits->ids) == 0) ||
           (bounds->first_ms > bounds->last_ms && !bounds->allows_untimed);
}

static double box_area(struct box box) {
    return ((double)box_width_e7(box) + 1) * ((double)box_height_e7(box) + 1);
}

/* The two boxes that add least by it become one, if they add nothing or there is no room. */
static void add_box(void *context, struct box box) {
    struct filter_bounds *bounds = context;
    struct box boxes[FILTER_MOST_BOXES + 1];
    size_t count = bounds->box_count, best_a = 0, best_b = 0;
    memcpy(boxes, bounds->boxes, sizeof bounds->boxes);
    boxes[count++] = box;
    double least_waste = INFINITY;
    for (size_t b = 1; b < count; b++)
        for (size_t a = 0; a < b; a++) {
            double waste = box_area(box_around_both(boxes[a], boxes[b])) - box_area(boxes[a]) -
                           box_area(boxes[b]);
            if (waste < least_waste) {
                least_waste = waste;
                best_a = a;
                best_b = b;
            }
        }
    if (least_waste <= 0 || count > FILTER_MOST_BOXES) {
        boxes[best_a] = box_around_both(boxes[best_a], boxes[best_b]);
        boxes[best_b] = boxes[--count];
    }
    memcpy(bounds->boxes, boxes, sizeof bounds->boxes);
    bounds->box_count = count;
}

static gboolean is_missing_from(void *id, void *unused, void *ids) {
    (void)unused;
    return !g_hash_table_contains(ids, id);
}

static void add_id(void *id, void *unused, void *ids) {
    (void)unused;
    g_hash_table_add(ids, id);
}

static void intersect(struct limits *limits, struct limits *other) {
    struct filter_bounds *all = &limits->bounds, before = *all;
    const struct filter_bounds *more = &other->bounds;
    all->box_count = 0;
    for (size_t i = 0; i < before.box_count; i++)
        for (size_t j = 0; j < more->box_count; j++) {
            struct box a = before.boxes[i], b = more->boxes[j];
            struct box both = {MAX(a.west_e7, b.west_e7), MAX(a.south_e7, b.south_e7),
                               MIN(a.east_e7, b.east_e7), MIN(a.north_e7, b.north_e7)};
            if (both.west_e7 <= both.east_e7 && both.south_e7 <= both.north_e7)
                add_box(all, both);
        }
    all->first_ms = MAX(all->first_ms, more->first_ms);
    all->last_ms = MIN(all->last_ms, more->last_ms);
    all->allows_untimed &= more->allows_untimed;
    if (!limits->ids)
        limits->ids = g_steal_pointer(&other->ids);
    else if (other->ids)
        g_hash_table_foreach_remove(limits->ids, is_missing_from, other->ids);
}

static void unite(struct limits *limits, const struct limits *other) {
    struct filter_bounds *all = &limits->bounds;
    const struct filter_bounds *more = &other->bounds;
    if (is_nothing(other))
        return;
    for (size_t i = 0; i < more->box_count; i++)
        add_box(all, more->boxes[i]);
    if (more->first_ms <= more->last_ms) {
        all->first_ms = MIN(all->first_ms, more->first_ms);
        all->last_ms = MAX(all->last_ms, more->last_ms);
    }
    all->allows_untimed |= more->allows_untimed;
    if (!other->ids)
        g_clear_pointer(&limits->ids, g_hash_table_unref);
    else if (limits->ids)
        g_hash_table_foreach(other->ids, add_id, limits->ids);
}

static void limit_by_ranges(struct filter_bounds *bounds, const struct step *step) {
    struct ranges ranges = step->ranges;
    if (step->property->variant == PROPERTY_T) {
        bounds->first_ms = ranges.count ? ranges.items[0].first : TIME_MAX_MS;
        bounds->last_ms = ranges.count ? ranges.items[ranges.count - 1].last : TIME_MIN_MS;
        bounds->allows_untimed = step->passes_null;
        return;
    }
    bounds->box_count = 0;
    for (size_t i = 0; i < ranges.count; i++) {
        int32_t first = (int32_t)ranges.items[i].first, last = (int32_t)ranges.items[i].last;
        add_box(bounds, step->property->variant == PROPERTY_LON
                            ? (struct box){first, -LAT_MAX_E7, last, LAT_MAX_E7}
                            : (struct box){-LON_MAX_E7, first, LON_MAX_E7, last});
    }
}

static bool is_about_place(const struct step *step) {
    return step->kind == STEP_AREA ||
           (step->kind == STEP_RANGES && step->property->variant != PROPERTY_T);
}

static struct limits limits_of(const struct step *step, bool ignores_place) {
    if (ignores_place && is_about_place(step))
        return (struct limits){filter_bounds(NULL)};
    struct limits limits =
        step->kind == STEP_ANY ? nothing() : (struct limits){filter_bounds(NULL)};
    for (size_t i = 0; i < step->child_count; i++) {
        struct limits child = limits_of(&step->children[i], ignores_place);
        if (step->kind == STEP_ANY)
            unite(&limits, &child);
        else
            intersect(&limits, &child);
        g_clear_pointer(&child.ids, g_hash_table_unref);
    }
    if (step->kind == STEP_RANGES) {
        limit_by_ranges(&limits.bounds, step);
    } else if (step->kind == STEP_AREA) {
        limits.bounds.box_count = 0;
        area_cover(step->area, add_box, &limits.bounds);
    } else if (step->wants_member && step->property->variant == PROPERTY_ID) {
        limits.ids = g_hash_table_new(g_str_hash, g_str_equal);
        for (size_t i = 0; i <= step->texts.mask; i++)
            if (step->texts.slots[i].text.bytes)
                g_hash_table_add(limits.ids, (void *)step->texts.slots[i].text.bytes);
    }
    return limits;
}

struct filter_bounds plan_bounds(const struct plan *plan, bool ignores_place, struct pool *pool) {
    struct limits limits = limits_of(&plan->root, ignores_place);
    if (is_nothing(&limits))
        limits.bounds.box_count = 0;
    if (limits.ids) {
        unsigned count;
        void *ids = pool_keep(pool, g_hash_table_get_keys_as_array(limits.ids, &count), g_free);
        qsort(ids, count, sizeof(char *), names_compare);
        limits.bounds.ids = ids;
        g_hash_table_unref(limits.ids);
    }
    return limits.bounds;
}
