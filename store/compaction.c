#include "store/compaction.h"

#include <unistd.h>

enum {
    MOST_MERGED_BYTES = 192 << 20,
    MOST_MERGED_SEGMENTS = 64,
    MOST_TARGET_BYTES = 128 << 20, /* One target is merged in memory. */
    RIPE_BYTES = 4 << 20,
    RIPE_TARGET_ROWS = 192,
    SMALL_BYTES = 256 << 10,
    BUSY_FAN_IN = 8,
    QUIET_AFTER_MS = 3000,
};

/* Merging it would gain little. */
static bool is_ripe(const struct segment_facts *facts, uint64_t most_bytes) {
    return facts->bytes > most_bytes / 2 ||
           (facts->bytes >= RIPE_BYTES && facts->rows >= RIPE_TARGET_ROWS * facts->targets);
}

/* How many segments from `first` on are worth merging. While more keep coming, each merge must make
 * its largest input several times larger, so that a report is written only a few times. */
static size_t count_worth_merging(const struct segment_facts *first,
                                  const struct segment_facts *week_end, bool is_quiet,
                                  uint64_t most_bytes) {
    uint64_t bytes = 0, largest = 0, target_bytes = 0;
    size_t count = 0;
    for (const struct segment_facts *next = first;
         next < week_end && count < MOST_MERGED_SEGMENTS && !is_ripe(next, most_bytes) &&
         bytes + next->bytes <= most_bytes &&
         (target_bytes += next->most_target_bytes) <= MOST_TARGET_BYTES;
         next++) {
        bytes += next->bytes;
        largest = MAX(largest, next->bytes);
        count++;
    }
    bool can_grow = first + count == week_end && !is_quiet;
    bool is_worth_it =
        can_grow ? count >= BUSY_FAN_IN && 3 * largest <= bytes
                 : count >= 2 && (bytes <= SMALL_BYTES || 20 * (bytes - largest) >= bytes);
    return is_worth_it ? count : 0;
}

static size_t choose_merge(const struct listing *listing, bool is_final, uint64_t most_bytes,
                           const struct segment_facts **first) {
    const struct segment_facts *all = (void *)listing->segments->data;
    for (size_t start = 0, end; start < listing->segments->len; start = end) {
        for (end = start; end < listing->segments->len && all[end].week == all[start].week; end++)
            continue;
        bool is_quiet =
            is_final || ABS(clock_wall_ms() - all[end - 1].written_ms) >= QUIET_AFTER_MS;
        for (size_t i = start, count; i < end; i++)
            if ((count = count_worth_merging(*first = &all[i], &all[end], is_quiet, most_bytes)))
                return count;
    }
    return 0;
}

static bool delete_strays(struct history *history, struct error *error) {
    int lock = history_lock(history, LOCK_ADDING, LOCK_ADDING, LOCK_TRY, error);
    if (lock < 0)
        return error->kind == ERROR_UNAVAILABLE;
    g_autoptr(shared_listing) listing = history_list(history, error);
    g_autoptr(GHashTable) listed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GDir) names = listing ? g_dir_open(history_folder(history), 0, NULL) : NULL;
    if (listing)
        EACH_FACTS (facts, listing)
            g_hash_table_add(listed, segment_path(history_folder(history), facts->name));
    for (const char *name; names && (name = g_dir_read_name(names));) {
        g_autofree char *path = g_build_filename(history_folder(history), name, NULL);
        if (g_str_has_suffix(name, SEGMENT_SUFFIX) ? !g_hash_table_contains(listed, path)
                                                   : g_str_has_prefix(name, MANIFEST_NAME "."))
            unlink(path);
    }
    close(lock);
    return listing != NULL;
}

static bool merge_all(struct history *history, struct retention retention, bool is_final,
                      const atomic_bool *stops, struct error *error) {
    /* Retention writes the oldest segment again, so that must be a small part of the whole. */
    uint64_t most_bytes = retention.bytes
                              ? CLAMP((uint64_t)retention.bytes / 8, SMALL_BYTES, MOST_MERGED_BYTES)
                              : MOST_MERGED_BYTES;
    while (!*stops) {
        g_autoptr(shared_listing) listing =
            retention_apply(history, retention, is_final, stops, error)
                ? history_list(history, error)
                : NULL;
        const struct segment_facts *first;
        size_t count = listing ? choose_merge(listing, is_final, most_bytes, &first) : 0;
        if (count == 0)
            return listing != NULL;
        if (!history_merge(history, first, count, TIME_NONE, stops, error))
            return false;
    }
    return true;
}

bool history_tidy(struct history *history, struct retention retention, bool is_final,
                  const atomic_bool *stops, struct error *error) {
    int lock =
        history_lock(history, LOCK_REMOVING, LOCK_REMOVING, is_final ? LOCK_WAIT : LOCK_TRY, error);
    if (lock < 0)
        return error->kind == ERROR_UNAVAILABLE;
    bool is_tidy =
        delete_strays(history, error) && merge_all(history, retention, is_final, stops, error);
    close(lock);
    return is_tidy;
}
