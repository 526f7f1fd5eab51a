#include "store/compaction.h"

#include "io/file.h"
#include "store/bucket_owner.h"
#include "store/sealing.h"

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

struct tidying {
    struct history *history;
    struct retention retention;
    bool is_final;
    const atomic_bool *stops;
    struct bucket_settings bucket;
};

/* Merging it would gain little. On the way to the bucket it gains more, since there each segment
 * costs a query a request. */
static bool is_ripe(const struct segment_facts *facts, bool is_leaving, uint64_t most_bytes) {
    return facts->bytes > most_bytes / 2 ||
           ((!is_leaving || facts->is_sealed) && facts->bytes >= RIPE_BYTES &&
            facts->rows >= RIPE_TARGET_ROWS * facts->targets);
}

bool segment_is_ripe(const struct segment_facts *facts) {
    return is_ripe(facts, false, MOST_MERGED_BYTES);
}

/* How many segments from `first` on are worth merging. While more keep coming, each merge must make
 * its largest input several times larger, so that a report is written only a few times. */
static size_t count_worth_merging(const struct segment_facts *first,
                                  const struct segment_facts *week_end, bool is_quiet,
                                  bool is_leaving, uint64_t most_bytes) {
    uint64_t bytes = 0, largest = 0, target_bytes = 0;
    size_t count = 0;
    for (const struct segment_facts *next = first;
         next < week_end && count < MOST_MERGED_SEGMENTS &&
         !is_ripe(next, is_leaving, most_bytes) && (is_leaving || !next->is_sealed) &&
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

/* Sealed segments are fetched and merged only with late reports that are about to follow them. */
static size_t choose_merge(const struct tidying *tidying, const struct listing *listing,
                           bool uses_bucket, const struct segment_facts **first) {
    const struct segment_facts *all = (void *)listing->segments->data;
    /* Retention writes the oldest segment again, so that must be a small part of the whole. */
    uint64_t most_bytes = tidying->retention.bytes ? CLAMP((uint64_t)tidying->retention.bytes / 8,
                                                           SMALL_BYTES, MOST_MERGED_BYTES)
                                                   : MOST_MERGED_BYTES;
    for (size_t start = 0, end; start < listing->segments->len; start = end) {
        end = listing_week_end(listing, start);
        bool is_due = week_is_due(&tidying->bucket, &all[start], &all[end], tidying->is_final);
        bool is_quiet = tidying->is_final || is_due ||
                        ABS(clock_wall_ms() - all[end - 1].written_ms) >= QUIET_AFTER_MS;
        for (size_t i = start, count; i < end; i++)
            if ((count = count_worth_merging(*first = &all[i], &all[end], is_quiet,
                                             uses_bucket && is_due, most_bytes)))
                return count;
    }
    return 0;
}

/* What file_replace() leaves if it is cut short. */
static bool is_draft(const char *name) {
    return g_str_has_prefix(name, MANIFEST_NAME ".") ||
           g_str_has_prefix(name, PUBLISHED_NAME ".") || strstr(name, KEYS_SUFFIX ".");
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
            if (!facts->is_sealed)
                g_hash_table_add(listed, segment_path(history_folder(history), facts->name));
    for (const char *name; names && (name = g_dir_read_name(names));) {
        g_autofree char *path = g_build_filename(history_folder(history), name, NULL);
        if (g_str_has_suffix(name, SEGMENT_SUFFIX) ? !g_hash_table_contains(listed, path)
                                                   : is_draft(name))
            unlink(path);
    }
    close(lock);
    return listing != NULL;
}

/* Retention, too, may have to read the bucket. */
static bool merge_all(const struct tidying *tidying, bool uses_bucket, struct error *error) {
    struct history *history = tidying->history;
    while (!*tidying->stops) {
        g_autoptr(shared_listing) listing =
            !uses_bucket || retention_apply(history, tidying->retention, tidying->is_final,
                                            tidying->stops, error)
                ? history_list(history, error)
                : NULL;
        const struct segment_facts *first;
        size_t count = listing ? choose_merge(tidying, listing, uses_bucket, &first) : 0;
        if (count == 0)
            return listing != NULL;
        if (!history_merge(history, first, count, TIME_NONE, tidying->stops, error))
            return false;
    }
    return true;
}

/* While the bucket fails, what is on this disk is still merged. */
static bool tidy(struct tidying *tidying, struct error *error) {
    if (!delete_strays(tidying->history, error) ||
        !bucket_read(history_folder(tidying->history), &tidying->bucket, error))
        return false;
    bool has_bucket = tidying->bucket.options.address != NULL;
    if (merge_all(tidying, true, error))
        return !has_bucket || history_seal(tidying->history, &tidying->bucket, tidying->is_final,
                                           tidying->stops, error);
    if (has_bucket)
        merge_all(tidying, false, &(struct error){0});
    return false;
}

bool history_tidy(struct history *history, struct retention retention, bool is_final,
                  const atomic_bool *stops, struct error *error) {
    int lock =
        history_lock(history, LOCK_REMOVING, LOCK_REMOVING, is_final ? LOCK_WAIT : LOCK_TRY, error);
    if (lock < 0)
        return error->kind == ERROR_UNAVAILABLE;
    bool is_tidy = tidy(&(struct tidying){history, retention, is_final, stops}, error) || *stops;
    close(lock);
    return is_tidy;
}
