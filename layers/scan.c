/* Does for a query whatever the layer's kind does not. */
#include "bolts/common/named_fields.h"
#include "core/array.h"
#include "core/time.h"
#include "layers/keys.h"
#include "layers/picks.h"
#include "layers/sorter.h"
#include "layers/view.h"
#include "questions/narrowing.h"

enum {
    BUFFER_BYTES = 1 << 20,
};

struct layer_scan {
    struct layer_view *view;
    const struct layer_kind *kind;
    struct layer_query query; /* As the kind gets it. */
    struct filter *filter;
    void *rows; /* The kind's scan, or NULL once that has ended. */

    struct evaluator *evaluator;
    GHashTable *wanted_ids; /* Or NULL for any. */
    GPtrArray *wanted_keys;
    GArray *chosen;
    struct picks matches;
    struct sorter *sorter; /* Or NULL. */

    struct features held;
    size_t held_from;
    struct picks slice;
    struct id_writer *ids;
};

static const struct batch no_rows;

static bool check_fields(struct layer_scan *scan, const struct filter *filter,
                         struct error *error) {
    static const char *const geometry[] = {GEOMETRY_FIELD, NULL};
    struct error unused;
    /* A map's tile asks only about the geometry, and is spared the outline. */
    if (!scan->sorter &&
        (!filter || filter_check_fields_of(filter, PART_FIELDS, geometry, &unused)))
        return true;
    const struct layer_outline *outline = layer_view_outline(scan->view, error);
    if (!outline)
        return false;
    g_autoptr(GPtrArray) names = layer_outline_names(outline);
    if (outline->geometry != GEOMETRY_NONE)
        names_add(names, geometry);
    /* No core field is taken for granted: a line has no lon. An empty layer has yet to show its
     * fields. */
    return (outline->is_counted && outline->count == 0) ||
           ((!filter || filter_check_fields_of(filter, PART_FIELDS, names_of(names), error) ||
             error_prefix(error, "filter")) &&
            (!scan->sorter ||
             named_fields_check(sorter_fields(scan->sorter), names_of(names), PART_FIELDS, error) ||
             error_prefix(error, "sorting")));
}

static bool add_span(struct filter **filter, struct time_span span, struct error *error) {
    g_autoptr(GString) cql = g_string_new(NULL);
    narrow_to_times(cql, span.first_ms, span.last_ms);
    return filter_add(filter, cql->str, error);
}

/* The ids of other layers match nothing. */
static void want_ids(struct layer_scan *scan, const char *const *ids) {
    const char *name = scan->view->layer->name;
    scan->wanted_ids = g_hash_table_new(g_str_hash, g_str_equal);
    scan->wanted_keys = names_new();
    for (; *ids; ids++)
        if (g_str_has_prefix(*ids, name) && (*ids)[strlen(name)] == '.' &&
            g_hash_table_add(scan->wanted_ids, (void *)*ids))
            g_ptr_array_add(scan->wanted_keys, (void *)(*ids + strlen(name) + 1));
    scan->query.feature_ids = names_of(scan->wanted_keys);
}

/* A name that is core in some layers is a field in others, and the geometry may be either. */
static unsigned parts_for_filter(const struct filter *filter) {
    return filter ? filter_parts(filter) | PART_FIELDS : 0;
}

static bool start(struct layer_scan *scan, const struct layer_query *asked, struct error *error) {
    const struct layer *layer = scan->view->layer;
    struct layer_query *query = &scan->query;
    if ((asked->order && *asked->order && !(scan->sorter = sorter_new(asked->order, error))) ||
        !check_fields(scan, asked->trusts_names ? NULL : asked->filter, error))
        return false;
    if (asked->during && layer->is_timed && !scan->kind->applies_span &&
        !add_span(&scan->filter, *asked->during, error))
        return false;
    *query = (struct layer_query){
        .filter = scan->filter,
        .during = layer->is_timed && scan->kind->applies_span ? asked->during : NULL,
        .parts = asked->parts | (scan->kind->applies_filter ? 0 : parts_for_filter(scan->filter)),
        .wants_feature_ids = asked->wants_feature_ids,
        .share = asked->share,
        .share_count = asked->share_count,
        .known = asked->known};
    if (asked->feature_ids)
        want_ids(scan, asked->feature_ids);
    if (asked->feature_ids || asked->wants_feature_ids) {
        query->parts |= scan->kind->key_parts;
        scan->ids = id_writer_new(layer);
    }
    if (scan->sorter)
        query->parts |= PART_ALL;
    if (!scan->ids && !scan->sorter)
        query->summary = asked->summary;
    if (scan->filter && !scan->kind->applies_filter)
        scan->evaluator = evaluator_new(scan->filter);
    return (scan->rows = scan->kind->scan_open(scan->view->snapshot, query, error)) != NULL;
}

struct layer_scan *layer_scan_open(struct layer_view *view, const struct layer_query *query,
                                   struct error *error) {
    struct layer_scan *scan = g_new(struct layer_scan, 1);
    *scan = (struct layer_scan){
        layer_view_share(view), view->layer->kind, .filter = filter_share(query->filter),
        .chosen = g_array_new(FALSE, FALSE, sizeof(uint32_t)), .held = {&no_rows}};
    if (!start(scan, query, error))
        g_clear_pointer(&scan, layer_scan_close);
    return scan;
}

void layer_scan_close(struct layer_scan *scan) {
    if (!scan)
        return;
    if (scan->rows)
        scan->kind->scan_close(scan->rows);
    evaluator_free(scan->evaluator);
    filter_free(scan->filter);
    g_clear_pointer(&scan->wanted_ids, g_hash_table_unref);
    g_clear_pointer(&scan->wanted_keys, g_ptr_array_unref);
    g_array_unref(scan->chosen);
    picks_destroy(&scan->matches);
    picks_destroy(&scan->slice);
    sorter_free(scan->sorter);
    id_writer_free(scan->ids);
    layer_view_release(scan->view);
    g_free(scan);
}

size_t layer_scan_bytes(const struct layer_scan *scan) {
    return BUFFER_BYTES + (scan->sorter ? sorter_bytes(scan->sorter) : 0);
}

static struct features keep_matches(struct layer_scan *scan, struct features features) {
    const struct batch *batch = features.batch;
    if (batch->count == 0 || (!scan->evaluator && !scan->wanted_ids))
        return features;
    uint32_t *rows = array_resize(scan->chosen, batch->count);
    size_t count = scan->evaluator ? evaluator_select(scan->evaluator, batch, rows) : batch->count;
    if (scan->wanted_ids) {
        const struct text *ids = id_writer_write(scan->ids, batch);
        size_t kept = 0;
        for (size_t i = 0; i < count; i++) {
            rows[kept] = scan->evaluator ? rows[i] : (uint32_t)i;
            kept += g_hash_table_contains(scan->wanted_ids, ids[rows[kept]].bytes) != 0;
        }
        count = kept;
    }
    return count == batch->count
               ? features
               : picks_take(&scan->matches, features, batch->parts, rows, 0, count);
}

static enum step next_unsorted(struct layer_scan *scan, struct features *features,
                               struct error *error) {
    struct features own = {&no_rows};
    enum step step = scan->rows ? scan->kind->scan_next(scan->rows, &own, error) : STEP_FINISHED;
    if (step == STEP_WORKED)
        *features = keep_matches(scan, own);
    else if (step == STEP_FINISHED)
        g_clear_pointer(&scan->rows, scan->kind->scan_close);
    return step;
}

static enum step next_sorted(struct layer_scan *scan, struct features *features,
                             struct error *error) {
    struct features unsorted;
    enum step step = next_unsorted(scan, &unsorted, error);
    if (step == STEP_WORKED)
        return sorter_add(scan->sorter, unsorted.batch, error) ? STEP_WORKED : STEP_FAILED;
    return step == STEP_FINISHED ? sorter_next(scan->sorter, &features->batch, error) : step;
}

bool layer_scan_holds_some(const struct layer_scan *scan) {
    return scan->held_from < scan->held.batch->count;
}

static enum step hold_more(struct layer_scan *scan, struct error *error) {
    if (layer_scan_holds_some(scan))
        return STEP_WORKED;
    scan->held = (struct features){&no_rows};
    scan->held_from = 0;
    return (scan->sorter ? next_sorted : next_unsorted)(scan, &scan->held, error);
}

enum step layer_scan_take(struct layer_scan *scan, uint64_t most, struct features *features,
                          struct error *error) {
    enum step step = hold_more(scan, error);
    const struct batch *held = scan->held.batch;
    size_t count = MIN(most, held->count - scan->held_from);
    *features = count == held->count ? scan->held
                                     : picks_take(&scan->slice, scan->held, held->parts, NULL,
                                                  scan->held_from, count);
    scan->held_from += count;
    if (scan->query.wants_feature_ids)
        features->ids = id_writer_write(scan->ids, features->batch);
    return step;
}

enum step layer_scan_next(struct layer_scan *scan, struct features *features, struct error *error) {
    return layer_scan_take(scan, UINT64_MAX, features, error);
}

enum step layer_scan_skip(struct layer_scan *scan, uint64_t *count, struct error *error) {
    if (*count == 0)
        return STEP_WORKED;
    if (scan->rows && scan->kind->scan_skip && !scan->sorter && !scan->wanted_ids &&
        !layer_scan_holds_some(scan)) {
        uint64_t skipped = 0;
        scan->held = (struct features){&no_rows};
        enum step step = scan->kind->scan_skip(scan->rows, *count, &skipped, error);
        *count -= skipped;
        if (step != STEP_FINISHED || *count == 0)
            return step == STEP_FAILED ? step : STEP_WORKED;
    }
    enum step step = hold_more(scan, error);
    size_t skipped = MIN(*count, scan->held.batch->count - scan->held_from);
    scan->held_from += skipped;
    *count -= skipped;
    return step;
}
