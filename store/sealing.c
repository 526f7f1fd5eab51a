#include "store/sealing.h"

#include "store/bucket_owner.h"
#include "store/compaction.h"
#include "store/history_deposit.h"
#include "store/page_cache.h"
#include "store/segment_check.h"

#include <sys/stat.h>
#include <unistd.h>

enum {
    QUIET_AFTER_MS = 10 * MINUTE_MS,
    ROUND_MS = 10 * SECOND_MS, /* Then a server's merges get their turn. */
    /* For other nodes' readers, and for Redis to pass the new manifest to its replicas. */
    DROPPED_GRACE_S = 60,
};

bool week_is_due(const struct bucket_settings *bucket, const struct segment_facts *first,
                 const struct segment_facts *end, bool is_final) {
    int64_t now_ms = clock_wall_ms();
    bool has_local = false, is_quiet = true;
    if (!bucket->options.address || first->week == WEEK_UNTIMED ||
        now_ms - week_start_ms(first->week) - WEEK_MS < bucket->options.seal_after_ms)
        return false;
    for (const struct segment_facts *facts = first; facts < end; facts++) {
        has_local |= !facts->is_sealed;
        is_quiet &=
            ABS(now_ms - facts->written_ms) >= MIN(QUIET_AFTER_MS, bucket->options.seal_after_ms);
    }
    return has_local && (is_quiet || is_final);
}

/* The keys are written first: while the manifest lacks them, they mark objects to be deleted. */
static bool upload_segment(struct bucket_round *round, const struct segment_facts *facts,
                           struct error *error) {
    g_autoptr(shared_segment) segment =
        round_claim(round, error) ? segment_open(round->folder, facts, error) : NULL;
    g_autoptr(GString) keys = segment ? segment_write_keys(round->folder, segment, error) : NULL;
    g_autofree char *name = segment_file_name(facts->name, SEGMENT_SUFFIX),
                    *keys_name = segment_file_name(facts->name, KEYS_SUFFIX);
    return keys && object_put(round->store, name, bytes_text(segment->bytes), error) &&
           object_put(round->store, keys_name, buffer_text(keys), error);
}

/* Makes the bucket's manifest list what will be sealed after that change. */
static bool publish(struct bucket_round *round, struct manifest_change change,
                    struct error *error) {
    g_autoptr(shared_listing) listing = history_list(round->history, error);
    if (!listing)
        return false;
    g_autoptr(shared_listing) changed = listing_change(listing, change);
    g_autoptr(GArray) sealed = g_array_new(FALSE, FALSE, sizeof(struct segment_facts));
    EACH_FACTS (facts, changed)
        g_array_append_vals(sealed, facts, facts->is_sealed != 0);
    g_autoptr(GString) file = round_encode_manifest(
        round, (struct listing){.segments = sealed, .fields = changed->fields});
    struct published published = round->published;
    if (published.before == published.after &&
        (published.after == load_word(file->str) || (published.after == 0 && sealed->len == 0)))
        return true;
    round->published.last_order = listing->last_order;
    return round_claim(round, error) && round_put_manifest(round, file, error);
}

/* Until it is sealed, a cluster's history takes Redis's memory, so it need not wait to be due. */
static bool can_seal(const struct bucket_round *round, const struct segment_facts *facts,
                     bool is_due) {
    return round->bucket->member ? (is_due || segment_is_ripe(facts)) &&
                                       history_has_deposited(round->folder, facts->name)
                                 : is_due;
}

/* Files are deleted only once the bucket's manifest lists them, so an owner that has been shut out
 * keeps them. */
static bool seal_week(struct bucket_round *round, const struct segment_facts *first,
                      const struct segment_facts *end, bool is_due, int64_t end_ms,
                      struct error *error) {
    g_autofree struct segment_facts *sealed = g_new(struct segment_facts, end - first);
    size_t count = 0;
    for (const struct segment_facts *facts = first; facts < end && clock_steady_ms() < end_ms;
         facts++) {
        if (facts->is_sealed || !can_seal(round, facts, is_due))
            continue;
        if (!upload_segment(round, facts, error))
            return false;
        sealed[count] = *facts;
        sealed[count++].is_sealed = true;
    }
    struct manifest_change change = {sealed, sealed, count, count};
    return count == 0 ||
           (publish(round, change, error) && history_allow_sealed(round->history, error) &&
            history_change(round->history, change, error));
}

static bool seal_weeks(struct bucket_round *round, bool is_final, struct error *error) {
    int64_t end_ms = clock_steady_ms() + (is_final ? DURATION_FOREVER_MS : ROUND_MS);
    g_autoptr(shared_listing) listing = history_list(round->history, error);
    if (!listing)
        return false;
    const struct segment_facts *all = (void *)listing->segments->data;
    for (size_t start = 0, end; start < listing->segments->len; start = end) {
        end = listing_week_end(listing, start);
        if (!seal_week(round, &all[start], &all[end],
                       week_is_due(round->bucket, &all[start], &all[end], is_final), end_ms, error))
            return false;
    }
    return true;
}

/* One that is being read is left for a later round. */
static bool delete_objects(struct bucket_round *round, uint64_t segment, struct error *error) {
    int lock = history_lock_sealed(round->history, segment, error);
    if (lock < 0)
        return error->kind == ERROR_UNAVAILABLE;
    g_autofree char *name = segment_file_name(segment, SEGMENT_SUFFIX),
                    *keys_name = segment_file_name(segment, KEYS_SUFFIX),
                    *keys_path = g_build_filename(round->folder, keys_name, NULL);
    bool is_deleted = round_claim(round, error) && object_delete(round->store, name, error) &&
                      object_delete(round->store, keys_name, error);
    if (is_deleted) {
        page_cache_empty(round->folder);
        unlink(keys_path);
    }
    close(lock);
    return is_deleted;
}

/* The claim comes after it, so that it cannot have what a new owner has uploaded. */
static GPtrArray *list_own_objects(struct bucket_round *round, struct error *error) {
    g_autoptr(GPtrArray) names =
        round_connect(round, error) ? object_list(round->store, error) : NULL;
    round->is_claimed = false;
    return names && round_claim(round, error) ? g_steal_pointer(&names) : NULL;
}

/* The bucket's manifest is up to date, so it names none of these. */
static bool delete_unlisted(struct bucket_round *round, bool lists_bucket, struct error *error) {
    g_autoptr(shared_listing) listing = history_list(round->history, error);
    g_autoptr(GPtrArray) names = !listing       ? NULL
                                 : lists_bucket ? list_own_objects(round, error)
                                                : g_ptr_array_new_with_free_func(g_free);
    if (!names)
        return false;
    g_autoptr(GHashTable) settled =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    g_autoptr(GDir) files = g_dir_open(round->folder, 0, NULL);
    for (const char *name; files && (name = g_dir_read_name(files));)
        if (segment_number_in(name, KEYS_SUFFIX))
            g_ptr_array_add(names, g_strdup(name));
    EACH_FACTS (facts, listing)
        if (facts->is_sealed)
            g_hash_table_add(settled, g_memdup2(&facts->name, sizeof facts->name));
    for (guint i = 0; i < names->len; i++) {
        uint64_t segment = segment_number_in(names->pdata[i], KEYS_SUFFIX) |
                           segment_number_in(names->pdata[i], SEGMENT_SUFFIX);
        if (segment && g_hash_table_add(settled, g_memdup2(&segment, sizeof segment)) &&
            !delete_objects(round, segment, error))
            return false;
    }
    return true;
}

/* In a cluster, this folder may be ahead of what counts, or behind it. */
static bool delete_dropped(struct bucket_round *round, struct error *error) {
    g_autoptr(GDir) files = g_dir_open(round->folder, 0, NULL);
    for (const char *name; files && (name = g_dir_read_name(files));) {
        g_autofree char *path = g_build_filename(round->folder, name, NULL);
        struct stat status;
        if (!segment_number_in(name, DROPPED_SUFFIX) || stat(path, &status) != 0 ||
            time(NULL) < status.st_mtime + DROPPED_GRACE_S)
            continue;
        if (!delete_objects(round, segment_number_in(name, DROPPED_SUFFIX), error))
            return false;
        unlink(path);
    }
    return true;
}

bool history_seal(struct history *history, const struct bucket_settings *bucket, bool is_final,
                  const atomic_bool *stops, struct error *error) {
    const char *folder = history_folder(history);
    struct bucket_round round = {history, folder, bucket, stops, published_read(folder)};
    bool lists_bucket = is_final && bucket_is_owned_by(bucket, folder);
    bool is_done = seal_weeks(&round, is_final, error) &&
                   publish(&round, (struct manifest_change){0}, error) &&
                   (bucket->member ? delete_dropped(&round, error)
                                   : delete_unlisted(&round, lists_bucket, error));
    object_store_free(round.store);
    g_free(round.manifest_tag);
    return is_done || error_prefix(error, "cannot bring the bucket up to date");
}
