#include "bolts/grid_view.h"

enum {
    PEAK_INTERVAL_MS = 500,
    PEAK_REST_FACTOR = 100, /* So that a level's peak takes at most a hundredth of the time. */
};

struct first_look {
    struct watch fresh;
    enum measure measure;
};

static void add_to_fresh_tiles(void *context, const struct pair *cells, size_t count) {
    struct first_look *look = context;
    for (size_t i = 0; i < count; i++)
        watch_add(&look->fresh, look->measure, cells[i].key, cells[i].value);
}

/* One scan per level fills all the tiles that have just come into view. */
static void append_fresh_tiles(struct grid_view *view, const struct pair *edits, size_t count,
                               GString *reply) {
    struct first_look look = {0};
    watch_edit(&look.fresh, edits, count);
    for (look.measure = 0; look.measure < MEASURE_COUNT; look.measure++)
        for (unsigned level = 0; level < GRID_LEVELS; level++)
            if (look.fresh.levels[look.measure] >> level & 1)
                density_scan(view->density, look.measure, level, add_to_fresh_tiles, &look);
    watch_take_changes(&look.fresh, reply);
    watch_destroy(&look.fresh);
}

struct cutout {
    grid_cell first, last;
    GString *reply;
};

/* Neighbours in a scan often share a coarse cell, and then share a pair. */
static void append_cutout(void *context, const struct pair *cells, size_t count) {
    const struct cutout *cutout = context;
    uint32_t west = cell_column(cutout->first), east = cell_column(cutout->last);
    struct pair *start = (void *)buffer_reserve(cutout->reply, count * sizeof *cells), *end = start;
    for (const struct pair *cell = cells; cell < cells + count; cell++) {
        if (cell->key < cutout->first || cell->key > cutout->last ||
            cell_column(cell->key) < west || cell_column(cell->key) > east)
            continue;
        if (end > start && end[-1].key == cell->key)
            end[-1].value += cell->value;
        else
            *end++ = *cell;
    }
    buffer_commit(cutout->reply, (char *)end);
}

static bool is_watched(const struct grid_view *view, enum measure measure, unsigned level) {
    return view->watch.levels[measure] >> level & 1;
}

static bool peak_is_stale(const struct grid_view *view, enum measure measure, unsigned level) {
    return is_watched(view, measure, level) && view->peaks[measure][level].version != view->version;
}

static int64_t current_peak(struct grid_view *view, enum measure measure, unsigned level) {
    if (view->peaks[measure][level].version != view->version &&
        (view->peaks[measure][level].weight == 0 ||
         clock_steady_ms() >= view->peaks[measure][level].due_ms)) {
        int64_t started_ms = clock_steady_ms();
        view->peaks[measure][level].weight = density_peak(view->density, measure, level);
        view->peaks[measure][level].version = view->version;
        view->peaks[measure][level].due_ms =
            started_ms + MAX(PEAK_INTERVAL_MS, PEAK_REST_FACTOR * (clock_steady_ms() - started_ms));
    }
    return view->peaks[measure][level].weight;
}

static bool has_news(const struct grid_view *view) {
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
        for (unsigned level = 0; level < GRID_LEVELS; level++)
            if (peak_is_stale(view, measure, level))
                return true;
    return view->watch.changes.count > 0;
}

bool grid_view_answer(struct grid_view *view, struct text message, GString *reply) {
    const struct grid_request *request = (const void *)message.bytes;
    if (request->kind == GRID_WAKE && request->session == view->session && !has_news(view))
        return false;
    struct grid_reply header = {request->kind, request->session, request->session != view->session};
    struct cutout cutout = {request->first, request->last ? request->last : UINT64_MAX, reply};
    g_string_set_size(reply, sizeof header);
    if (request->kind == GRID_OCCUPANCY) {
        struct grid grid = grid_make(request->area, request->size);
        density_scan_occupancy(view->density, &grid, append_cutout, &cutout);
    } else if (request->kind == GRID_WEIGHTS) {
        unsigned level = cell_level(request->first);
        density_scan(view->density, request->measure, level, append_cutout, &cutout);
        if (request->wants_peak)
            header.peaks[request->measure][level] = current_peak(view, request->measure, level);
    } else if (request->kind == GRID_FRAME) {
        const struct pair *edits;
        size_t count = pairs_after(message, sizeof *request, &edits);
        if (header.is_first)
            watch_destroy(&view->watch);
        view->session = request->session;
        watch_take_changes(&view->watch, reply);
        watch_edit(&view->watch, edits, count);
        append_fresh_tiles(view, edits, count, reply);
        for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
            for (unsigned level = 0; level < GRID_LEVELS; level++)
                header.peaks[measure][level] = is_watched(view, measure, level)
                                                   ? current_peak(view, measure, level)
                                                   : view->peaks[measure][level].weight;
    }
    memcpy(reply->str, &header, sizeof header);
    return true;
}
