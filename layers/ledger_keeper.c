#include "layers/ledger_keeper.h"

#include "layers/view.h"

enum {
    LEAST_LEAF_BYTES = 48
};

struct ledger_keeper {
    const struct layer *layer;
    struct filter *filter;
    struct evaluator *evaluator; /* Or NULL. */
    struct ledger_budget budget;
    bool has_checked_filter;
    struct draft *draft;
    void *cursor;            /* Of a kind that can be followed. */
    struct layer_view *view; /* Of another: the last that was read, if that may save reading. */
    GString *key, *leaves;
};

struct ledger_keeper *ledger_keeper_new(const struct layer *layer, struct filter *filter,
                                        struct ledger_budget budget) {
    struct ledger_keeper *keeper = g_new(struct ledger_keeper, 1);
    *keeper = (struct ledger_keeper){layer,
                                     filter,
                                     filter ? evaluator_new(filter) : NULL,
                                     budget,
                                     .draft = draft_new(NULL),
                                     .key = g_string_new(NULL),
                                     g_string_new(NULL)};
    return keeper;
}

static void restart(void *pointer) {
    struct ledger_keeper *keeper = pointer;
    draft_free(keeper->draft);
    keeper->draft = draft_new(NULL);
}

static void forget_place(struct ledger_keeper *keeper) {
    if (keeper->cursor)
        keeper->layer->kind->free_cursor(g_steal_pointer(&keeper->cursor));
    g_clear_pointer(&keeper->view, layer_view_release);
}

void ledger_keeper_free(struct ledger_keeper *keeper) {
    forget_place(keeper);
    evaluator_free(keeper->evaluator);
    filter_free(keeper->filter);
    draft_free(keeper->draft);
    g_string_free(keeper->key, TRUE);
    g_string_free(keeper->leaves, TRUE);
    g_free(keeper);
}

static bool refuse_size(const struct ledger_keeper *keeper, struct error *error) {
    g_autofree char *limit = g_format_size(keeper->budget.most_bytes);
    return error_set(error, ERROR_UNAVAILABLE,
                     "the layers that are being synced need more than the server's --sync-memory "
                     "of %s; raise that, or narrow this one with a filter",
                     limit);
}

/* Without `ids`, the kind spells the keys. A row that fails the filter deletes its feature. */
static void write_leaves(struct ledger_keeper *keeper, const struct batch *batch,
                         const struct text *ids, const bool *are_gone, size_t *ends) {
    const struct layer *layer = keeper->layer;
    size_t prefix_bytes = strlen(layer->name) + 1;
    g_string_truncate(keeper->leaves, 0);
    g_autofree uint32_t *matches = keeper->evaluator ? g_new(uint32_t, batch->count + 1) : NULL;
    size_t match_count = matches ? evaluator_select(keeper->evaluator, batch, matches) : 0;
    for (size_t row = 0, next_match = 0; row < batch->count; row++) {
        bool is_match = !matches || (next_match < match_count && matches[next_match] == row);
        next_match += is_match;
        if (!ids)
            layer->kind->write_key(g_string_truncate(keeper->key, 0), batch, row);
        struct text key = ids ? text_after(ids[row], prefix_bytes) : buffer_text(keeper->key);
        if (is_match && !(are_gone && are_gone[row]))
            leaf_write(keeper->leaves, key, batch, row);
        else
            leaf_write_tombstone(keeper->leaves, key);
        ends[row] = keeper->leaves->len;
    }
}

/* All are written first, since hashing bytes that have only just been stored stalls. */
static bool add_rows(struct ledger_keeper *keeper, const struct batch *batch,
                     const struct text *ids, const bool *are_gone, struct error *error) {
    g_autofree size_t *ends = g_new(size_t, batch->count);
    write_leaves(keeper, batch, ids, are_gone, ends);
    for (size_t row = 0, start = 0; row < batch->count; start = ends[row++]) {
        struct text leaf = {keeper->leaves->str + start, ends[row] - start};
        if (!draft_add(keeper->draft, leaf))
            return error_set(error, ERROR_IO, "the feature %.*s cannot be copied",
                             TEXT_QUOTE(leaf_key(leaf)));
    }
    /* Edits that wait may be mere tombstones, of rows that fail the filter. */
    if (ledgers_bytes() > keeper->budget.most_bytes)
        draft_ledger(keeper->draft);
    while (ledgers_bytes() > keeper->budget.most_bytes)
        if (!keeper->budget.free_some(keeper->budget.context))
            return refuse_size(keeper, error);
    return true;
}

static bool take(void *keeper, const struct batch *batch, const bool *are_gone,
                 struct error *error) {
    return add_rows(keeper, batch, NULL, are_gone, error);
}

/* Only once, since a live layer may later lack a field for a while. */
static bool check_filter(struct ledger_keeper *keeper, struct error *error) {
    if (!keeper->filter || keeper->has_checked_filter)
        return true;
    g_autoptr(shared_layer_view) view = layer_view_open(keeper->layer, error);
    struct layer_scan *scan =
        view ? layer_scan_open(view, &(struct layer_query){keeper->filter}, error) : NULL;
    layer_scan_close(scan);
    return keeper->has_checked_filter = scan != NULL;
}

static bool might_fit(struct ledger_keeper *keeper, struct layer_view *view, struct error *error) {
    const struct layer_outline *outline = keeper->filter ? NULL : layer_view_outline(view, error);
    return keeper->filter ||
           (outline && (!outline->is_counted ||
                        outline->count <= keeper->budget.most_bytes / LEAST_LEAF_BYTES ||
                        refuse_size(keeper, error)));
}

/* `known` is as in a layer_query. */
static bool add_view(struct ledger_keeper *keeper, struct layer_view *view,
                     const struct layer_view *known, struct error *error) {
    struct layer_query query = {keeper->layer->kind->applies_filter ? keeper->filter : NULL,
                                .parts = PART_REPORT, .wants_feature_ids = true, .known = known};
    struct layer_scan *scan = layer_scan_open(view, &query, error);
    enum step step = STEP_FAILED;
    struct features features;
    while (scan && (step = layer_scan_next(scan, &features, error)) == STEP_WORKED &&
           add_rows(keeper, features.batch, features.ids, NULL, error))
        ;
    layer_scan_close(scan);
    return step == STEP_FINISHED;
}

/* Given that the draft has all of the view, whether it has nothing else. */
static bool has_as_many(struct ledger_keeper *keeper, struct layer_view *view) {
    struct error error; /* Reading all will report it. */
    struct layer_scan *scan = layer_scan_open(view, &(struct layer_query){keeper->filter}, &error);
    enum step step = STEP_FAILED;
    uint64_t left = UINT64_MAX;
    while (scan && (step = layer_scan_skip(scan, &left, &error)) == STEP_WORKED)
        ;
    layer_scan_close(scan);
    return step == STEP_FINISHED &&
           UINT64_MAX - left == ledger_root(draft_ledger(keeper->draft)).count;
}

static bool read_view(struct ledger_keeper *keeper, struct error *error) {
    const struct layer_kind *kind = keeper->layer->kind;
    g_autoptr(shared_layer_view) view = layer_view_open(keeper->layer, error);
    if (!view || !might_fit(keeper, view, error))
        return false;
    if (keeper->view &&
        (keeper->layer->is_static || kind->are_alike(keeper->view->snapshot, view->snapshot)))
        return true;
    g_autoptr(shared_layer_view) last = g_steal_pointer(&keeper->view);
    if (!(last && kind->has_lasting_rows && add_view(keeper, view, last, error) &&
          has_as_many(keeper, view))) {
        restart(keeper);
        if (!add_view(keeper, view, NULL, error))
            return false;
    }
    if (keeper->layer->is_static || kind->are_alike)
        keeper->view = g_steal_pointer(&view);
    return true;
}

struct ledger *ledger_keeper_refresh(struct ledger_keeper *keeper, struct error *error) {
    const struct layer *layer = keeper->layer;
    if (check_filter(keeper, error) &&
        (layer->kind->follow
             ? layer->kind->follow(layer, &keeper->cursor,
                                   (struct change_sink){keeper, restart, take}, error)
             : read_view(keeper, error)))
        return draft_ledger(keeper->draft);
    if (ledgers_bytes() > keeper->budget.most_bytes) {
        forget_place(keeper);
        restart(keeper);
    }
    return NULL;
}
