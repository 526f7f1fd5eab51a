#include "store/retention.h"

#include <math.h>

enum {
    LAZY_FRACTION = 10,
    MOST_ROUNDS = 20,
};

struct unit {
    const char *name;
    double size;
};

static bool parse_amount(const char *text, const struct unit *units, int64_t *amount) {
    char *unit;
    double number = g_ascii_strtod(text, &unit);
    for (; units->name; units++)
        if (g_ascii_strcasecmp(unit, units->name) == 0 && number * units->size >= 1) {
            *amount = (int64_t)fmin(number * units->size, (double)DURATION_FOREVER_MS * 1024);
            return true;
        }
    return false;
}

/* A bare number is refused: whoever means days by it would lose nearly everything. */
bool retention_parse_age(const char *text, void *age_ms, struct error *error) {
    static const struct unit units[] = {{"s", SECOND_MS}, {"m", MINUTE_MS}, {"h", HOUR_MS},
                                        {"d", DAY_MS},    {"w", WEEK_MS},   {0}};
    return (!g_str_has_suffix(text, "M") && parse_amount(text, units, age_ms)) ||
           error_set(error, ERROR_CONFIG,
                     "must be a number and s, m (minutes), h, d or w, such as 30d");
}

bool retention_parse_bytes(const char *text, void *bytes, struct error *error) {
    static const struct unit units[] = {{"B", 1},     {"K", 1e3}, {"KB", 1e3}, {"M", 1e6},
                                        {"MB", 1e6},  {"G", 1e9}, {"GB", 1e9}, {"T", 1e12},
                                        {"TB", 1e12}, {0}};
    return parse_amount(text, units, bytes) ||
           (parse_amount(text, (struct unit[]){{"", 1}, {0}}, bytes) &&
            *(int64_t *)bytes >= 1000) ||
           error_set(error, ERROR_CONFIG, "must be a number and K, M, G or T, such as 10G");
}

const struct option_spec retention_option_table[] = {
    {"keep_for", OPTION_CUSTOM, offsetof(struct retention, age_ms), .parse = retention_parse_age,
     .placeholder = "AGE",
     .help = "Delete history that is older than this, such as 30d. By default all is kept."},
    {"keep_bytes", OPTION_CUSTOM, offsetof(struct retention, bytes), .parse = retention_parse_bytes,
     .placeholder = "SIZE", .help = "Delete the oldest history beyond this size, such as 10G."},
    {0},
};

static bool delete_before(struct history *history, int64_t first_ms, bool is_exact,
                          const atomic_bool *stops, struct error *error) {
    g_autoptr(shared_listing) listing = history_list(history, error);
    g_autoptr(GArray) removed = g_array_new(FALSE, FALSE, sizeof(struct segment_facts));
    if (!listing)
        return false;
    /* Whole segments first, which makes room for writing the others. */
    EACH_FACTS (facts, listing)
        g_array_append_vals(removed, facts,
                            facts->week != WEEK_UNTIMED && facts->last_ms < first_ms);
    if (removed->len > 0 &&
        !history_change(
            history, (struct manifest_change){(void *)removed->data, .removed_count = removed->len},
            error))
        return false;
    EACH_FACTS (facts, listing)
        if (facts->week != WEEK_UNTIMED && facts->last_ms >= first_ms &&
            first_ms - facts->first_ms >
                (is_exact ? 0 : (facts->last_ms - facts->first_ms) / LAZY_FRACTION) &&
            !history_merge(history, facts, 1, first_ms, stops, error))
            return false;
    return true;
}

/* As if each block's reports were spread evenly over its time. */
static double bytes_from(const struct history_view *view, int64_t first_ms) {
    double bytes = 0;
    for (guint i = 0; i < view->segments->len; i++) {
        const struct segment *segment = view->segments->pdata[i];
        const struct segment_facts *facts = &segment->facts;
        bool is_whole = facts->week == WEEK_UNTIMED || facts->first_ms >= first_ms;
        double rows = is_whole ? (double)facts->rows : 0;
        for (size_t block = 0;
             !is_whole && facts->last_ms >= first_ms && block < segment->counts.key_count;
             block++) {
            struct block_bounds bounds = key_bounds(facts->week, &segment->keys[block]);
            rows += segment->keys[block].rows *
                    CLAMP((double)(bounds.last_ms + 1 - first_ms) /
                              (double)(bounds.last_ms + 1 - bounds.first_ms),
                          0, 1);
        }
        bytes += (double)facts->bytes * rows / (double)facts->rows;
    }
    return bytes;
}

/* Deletes enough that about `bytes` are left. */
static bool delete_beyond(struct history *history, double bytes, const atomic_bool *stops,
                          struct error *error) {
    struct history_view view;
    int64_t low_ms = TIME_MIN_MS, high_ms = TIME_MAX_MS + 1;
    if (!history_view_open(&view, history, (struct segment_test){0}, error))
        return false;
    while (low_ms < high_ms) {
        int64_t middle_ms = low_ms + (high_ms - low_ms) / 2;
        if (bytes_from(&view, middle_ms) > bytes)
            low_ms = middle_ms + 1;
        else
            high_ms = middle_ms;
    }
    /* Untimed segments come first in a listing, the oldest first. */
    const struct segment_facts *untimed = (void *)view.listing->segments->data;
    size_t count = 0;
    for (double left = bytes_from(&view, low_ms);
         left > bytes && count < view.listing->segments->len; count++)
        left -= (double)untimed[count].bytes;
    bool is_done =
        (count == 0 ||
         history_change(history, (struct manifest_change){untimed, .removed_count = count},
                        error)) &&
        delete_before(history, low_ms, true, stops, error);
    history_view_close(&view);
    return is_done;
}

static bool delete_oldest(struct history *history, struct retention retention, bool is_exact,
                          const atomic_bool *stops, struct error *error) {
    if (retention.age_ms &&
        !delete_before(history, clock_wall_ms() - retention.age_ms, is_exact, stops, error))
        return false;
    for (int round = 1; retention.bytes && round <= MOST_ROUNDS && !*stops; round++) {
        g_autoptr(shared_listing) listing = history_list(history, error);
        uint64_t bytes = 0;
        if (!listing)
            return false;
        EACH_FACTS (facts, listing)
            bytes += facts->bytes;
        if (bytes <= (uint64_t)retention.bytes)
            break;
        /* Somewhat more, or a server would write its oldest segment again each time. */
        if (!delete_beyond(history, (double)retention.bytes * (MOST_ROUNDS - round) / MOST_ROUNDS,
                           stops, error))
            return false;
    }
    return true;
}

static uint64_t rows_of(const struct listing *listing, uint64_t last_order) {
    uint64_t rows = 0;
    EACH_FACTS (facts, listing)
        rows += facts->order <= last_order ? facts->rows : 0;
    return rows;
}

bool retention_apply(struct history *history, struct retention retention, bool is_exact,
                     const atomic_bool *stops, struct error *error) {
    g_autoptr(shared_listing) before = history_list(history, error);
    g_autoptr(shared_listing) after =
        before && delete_oldest(history, retention, is_exact, stops, error)
            ? history_list(history, error)
            : NULL;
    uint64_t deleted =
        after && is_exact ? rows_of(before, before->last_order) - rows_of(after, before->last_order)
                          : 0;
    if (deleted > 0)
        log_line("retention deleted %" G_GUINT64_FORMAT " reports", deleted);
    return after != NULL;
}
