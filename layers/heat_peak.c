/* The heaviest cell of a level. Counting a fine level everywhere would take memory without bound,
 * so the search goes down from a coarse one, each time around the heaviest cell so far. As on the
 * dashboard, the result is exact if any place stands out, and otherwise may be somewhat low. */
#include "core/lock.h"
#include "core/time.h"
#include "formats/ramp.h"
#include "layers/heat_inside.h"

#include <inttypes.h>

enum {
    FIRST_LEVEL = 9, /* 2048 x 1024 */
    LEVELS_A_STEP = 5,
    SEARCH_SIDE = 2048,
    MOST_REMEMBERED = 256,
    /* While data arrives, a peak stands this long, so that the tiles of one view agree, and so that
     * finding it takes a small share of the time. */
    HOLD_MS = 2000,
    HOLD_FACTOR = 20,
};

struct remembered {
    int64_t peak, due_ms;
    uint64_t version;
};

static GMutex lock;
static GHashTable *peaks; /* A process serves one run. */

static bool recall(const char *key, uint64_t version, int64_t *peak) {
    HOLD_LOCK(&lock);
    const struct remembered *known = peaks ? g_hash_table_lookup(peaks, key) : NULL;
    if (known)
        *peak = known->peak;
    return known && (known->version == version || clock_steady_ms() < known->due_ms);
}

static void remember(const char *key, const struct peak_search *search, int64_t peak) {
    HOLD_LOCK(&lock);
    int64_t now_ms = clock_steady_ms();
    struct remembered known = {
        peak, now_ms + MAX(HOLD_MS, HOLD_FACTOR * (now_ms - search->started_ms)), search->version};
    if (!peaks)
        peaks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (g_hash_table_size(peaks) >= MOST_REMEMBERED)
        g_hash_table_remove_all(peaks);
    g_hash_table_insert(peaks, g_strdup(key), g_memdup2(&known, sizeof known));
}

/* A number that changes when the data may have. The live map always may. */
static bool find_version(const struct heat *heat, uint64_t *version, struct error *error) {
    *version = heat->tasks_have_it || heat->is_of_targets ? (uint64_t)g_get_monotonic_time() : 0;
    if (!heat->view || heat->is_of_targets)
        return true;
    const struct layer_outline *outline = layer_view_outline(heat->view, error);
    if (outline)
        *version = outline->count ^ (uint64_t)outline->last_ms << 20;
    return outline;
}

static char *key_of(const struct heat *heat, unsigned level, const char *filter_text) {
    /* A window moves on, but stays the same subject. */
    struct time_span during = heat->has_time ? heat->during : (struct time_span){0};
    g_autofree char *subject =
        g_strdup_printf("%d %u %" PRId64 " %" PRId64 " %s", heat->measure, level, during.first_ms,
                        during.last_ms, filter_text ? filter_text : "");
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, subject, -1);
}

static struct pair heaviest_of(const GArray *cells) {
    struct pair heaviest = {0};
    for (guint i = 0; i < cells->len; i++)
        if (g_array_index(cells, struct pair, i).value > heaviest.value)
            heaviest = g_array_index(cells, struct pair, i);
    return heaviest;
}

static void go_down(struct peak_search *search, grid_cell heaviest, unsigned wanted_level) {
    unsigned levels = MIN(search->level - wanted_level, LEVELS_A_STEP);
    int64_t column = (int64_t)(search->frame.first_column + cell_column(heaviest)) << levels,
            row = (int64_t)(search->frame.first_row + cell_row(heaviest)) << levels;
    struct heat_frame frame = heat_level_frame(search->level -= levels);
    frame.columns = frame.rows = SEARCH_SIDE;
    frame.first_column =
        (uint32_t)CLAMP(column - SEARCH_SIDE / 2, 0, frame.size.columns - SEARCH_SIDE);
    frame.first_row = (uint32_t)CLAMP(row - SEARCH_SIDE / 2, 0, frame.size.rows - SEARCH_SIDE);
    search->frame = frame;
}

static enum step search_on(struct heat *heat, unsigned level, int64_t *weight,
                           struct error *error) {
    struct peak_search *search = &heat->search;
    struct heat_frame whole = heat_level_frame(level);
    const GArray *cells;
    unsigned own_level;
    if (heat_is_at_level(heat, &whole, &own_level))
        return heat_ask_peak(heat, own_level, weight, error) ? STEP_FINISHED : STEP_FAILED;
    enum step step = heat_count(heat, &search->frame, &cells, error);
    if (step != STEP_FINISHED)
        return step;
    struct pair heaviest = heaviest_of(cells);
    *weight = heaviest.value;
    if (search->level == level || heaviest.value == 0)
        return STEP_FINISHED;
    go_down(search, heaviest.key, level);
    return STEP_WORKED;
}

enum step heat_peak(struct heat *heat, unsigned level, const char *filter_text, int64_t *peak,
                    struct error *error) {
    struct peak_search *search = &heat->search;
    if (!search->key) {
        unsigned first_level = MAX(level, FIRST_LEVEL);
        g_autofree char *key = key_of(heat, level, filter_text);
        uint64_t version;
        if (!find_version(heat, &version, error))
            return STEP_FAILED;
        if (recall(key, version, peak))
            return STEP_FINISHED;
        *search = (struct peak_search){g_steal_pointer(&key), first_level,
                                       heat_level_frame(first_level), clock_steady_ms(), version};
    }
    int64_t weight = 0;
    enum step step = search_on(heat, level, &weight, error);
    if (step == STEP_FINISHED)
        remember(search->key, search, *peak = ramp_round_peak(weight));
    if (step != STEP_WORKED)
        g_clear_pointer(&search->key, g_free);
    return step;
}
