#include "store/sealing.h"

#include "core/arithmetic.h"
#include "io/folder.h"
#include "store/compaction.h"
#include "store/history_deposit.h"
#include "store/page_cache.h"
#include "store/segment_check.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    QUIET_AFTER_MS = 10 * MINUTE_MS,
    ROUND_MS = 10 * SECOND_MS, /* Then a server's merges get their turn. */
    CLUSTER_WRITER = 0xc, /* All partitions write to one folder, so one reader serves for all. */
    /* For other nodes' readers, and for Redis to pass the new manifest to its replicas. */
    DROPPED_GRACE_S = 60,
};

/* The versions that the bucket's manifest can have if only this history has written it: they differ
 * while a new one is on its way. Zero stands for none. Stored. */
struct published {
    uint64_t before, after;
    uint64_t last_order; /* Of the manifest on the disk, at the time. The file may lack it. */
};

struct round {
    struct history *history;
    const char *folder;
    const struct bucket_settings *bucket;
    const atomic_bool *stops;
    struct published published;
    struct object_store *store; /* Once it is needed. */
    bool is_claimed;
    char *manifest_tag; /* As it was last seen; NULL if there was none. */
};

static uint64_t inode_of(const char *folder) {
    struct stat status;
    return stat(folder, &status) == 0 ? status.st_ino : 0;
}

static char *published_path(const char *folder) {
    return g_build_filename(folder, PUBLISHED_NAME, NULL);
}

static struct published read_published(const char *folder) {
    g_autofree char *path = published_path(folder), *bytes = NULL;
    struct published published = {0};
    size_t length;
    if (g_file_get_contents(path, &bytes, &length, NULL))
        memcpy(&published, bytes, MIN(length, sizeof published));
    return published;
}

static bool write_published(const char *folder, struct published published, struct error *error) {
    g_autofree char *path = published_path(folder);
    return file_replace(path, BYTES_OF(published), error);
}

static bool change_settings(struct history *history, const struct bucket_options *given,
                            uint64_t epoch, struct error *error) {
    const char *folder = history_folder(history);
    g_autofree char *published = published_path(folder);
    struct bucket_settings bucket;
    struct bucket_options *kept = &bucket.options;
    if (!bucket_read(folder, &bucket, error))
        return false;
    bool is_in_use = access(published, F_OK) == 0;
    if (given->address && bucket.writer == CLUSTER_WRITER && !epoch)
        return error_set(error, ERROR_CONFIG,
                         "%s only reads a cluster's bucket; to take over, back it up and give the "
                         "backup a bucket",
                         folder);
    if (!given->address && !kept->address)
        return error_set(error, ERROR_CONFIG, "%s has no bucket yet; name one with --bucket",
                         folder);
    if (given->address && is_in_use && g_strcmp0(given->address, kept->address) != 0)
        return error_set(error, ERROR_CONFIG,
                         "%s already uses %s; to change that, back it up and give the backup the "
                         "new bucket",
                         folder, kept->address ? kept->address : "a bucket");
    if (epoch) {
        bucket.member = bucket.member ? bucket.member : random_word();
        bucket.tenure = epoch;
        bucket.writer = CLUSTER_WRITER;
        bucket.owner_inode = inode_of(folder);
    } else if (given->address && bucket.owner_inode != inode_of(folder)) {
        bucket.tenure = random_word();
        bucket.writer = is_in_use ? bucket.writer : bucket.tenure;
        bucket.owner_inode = inode_of(folder);
    }
    kept->address = given->address ? given->address : kept->address;
    kept->seal_after_ms = given->seal_after_ms ? given->seal_after_ms : kept->seal_after_ms;
    kept->timeout_ms = given->timeout_ms ? given->timeout_ms : kept->timeout_ms;
    if (given->cache_bytes && given->cache_bytes != kept->cache_bytes) {
        kept->cache_bytes = given->cache_bytes;
        page_cache_empty(folder);
    }
    /* So that missing credentials show now, and not when the first week is due. */
    g_autoptr(owned_object_store) store = bucket_connect(&bucket, NULL, error);
    return store && bucket_write(folder, &bucket, error);
}

/* As when a backup is copied over the folder. The newer objects would pass for strays. */
static bool has_not_gone_back(struct history *history, struct error *error) {
    uint64_t published_order = read_published(history_folder(history)).last_order;
    g_autoptr(shared_listing) listing = published_order ? history_list(history, error) : NULL;
    if (!listing)
        return published_order == 0;
    return listing->last_order >= published_order ||
           error_set(error, ERROR_IO,
                     "%s/" MANIFEST_NAME " is older than its bucket, whose newer weeks it would "
                     "delete; make a new directory with updraft restore",
                     history_folder(history));
}

bool history_set_bucket(struct history *history, const struct bucket_options *options,
                        uint64_t epoch, struct error *error) {
    if (!epoch && !has_not_gone_back(history, error))
        return false;
    if (!bucket_options_are_given(options) && !(epoch && bucket_is_set(history_folder(history))))
        return true;
    int lock = history_lock(history, LOCK_MANIFEST, LOCK_MANIFEST, LOCK_WAIT, error);
    if (lock < 0)
        return false;
    bool is_set = change_settings(history, options, epoch, error);
    close(lock);
    return is_set;
}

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

static const char *manifest_name(const struct bucket_settings *bucket) {
    g_autofree char *name = segment_file_name(bucket->member, "." MANIFEST_NAME);
    return bucket->member ? g_intern_string(name) : MANIFEST_NAME;
}

static struct listing *get_manifest(struct object_store *store, const char *name, char **tag,
                                    struct error *error) {
    g_autoptr(GBytes) bytes = object_get_tagged(store, name, tag, error);
    struct listing *listing = bytes ? listing_decode(bytes_text(bytes)) : NULL;
    if (bytes && !listing)
        error_set(error, ERROR_IO, "the bucket's manifest is damaged");
    return listing;
}

/* A store with no manifest may be another store altogether, and must not get half the history. */
static bool holds_sealed(struct round *round, struct error *error) {
    g_autoptr(shared_listing) listing = history_list(round->history, error);
    if (!listing)
        return false;
    EACH_FACTS (facts, listing)
        if (facts->is_sealed) {
            g_autofree char *name = segment_file_name(facts->name, SEGMENT_SUFFIX);
            g_autoptr(GBytes) start = object_get_start(round->store, name, 1, error);
            return start != NULL;
        }
    return true;
}

static bool refuse_taken_over(const struct round *round, struct error *error) {
    return error_set(error, ERROR_IO,
                     "another data directory has taken over the objects of %s in %s", round->folder,
                     round->bucket->options.address);
}

/* The bucket's manifest gives no orders, and has the owner's tenure in the place of the last. */
static GString *encode_for_bucket(const struct round *round, struct listing listing) {
    listing.last_order = round->bucket->tenure;
    return listing_encode(&listing);
}

static bool put_manifest(struct round *round, const GString *file, struct error *error) {
    struct published *published = &round->published;
    published->after = load_word(file->str);
    if (!write_published(round->folder, *published, error))
        return false;
    if (!object_replace(round->store, manifest_name(round->bucket), buffer_text(file),
                        &round->manifest_tag, error))
        return error->kind == ERROR_UNAVAILABLE && refuse_taken_over(round, error);
    published->before = published->after;
    return write_published(round->folder, *published, error);
}

static bool connect_once(struct round *round, struct error *error) {
    return round->store || (round->store = bucket_connect(round->bucket, round->stops, error));
}

/* Comes before every change to the bucket. A new owner signs the manifest before it uploads, which
 * shuts the old one out. */
static bool claim(struct round *round, struct error *error) {
    if (round->is_claimed)
        return true;
    if (round->bucket->owner_inode != inode_of(round->folder))
        return error_set(error, ERROR_CONFIG,
                         "%s is a copy, and only reads its bucket; if the original is out of use, "
                         "take over with --bucket %s",
                         round->folder, round->bucket->options.address);
    if (!connect_once(round, error))
        return false;
    g_clear_pointer(&round->manifest_tag, g_free);
    g_autoptr(shared_listing) found =
        get_manifest(round->store, manifest_name(round->bucket), &round->manifest_tag, error);
    if (!found && (error->kind != ERROR_INPUT || !holds_sealed(round, error)))
        return false;
    uint64_t version = found ? found->version : 0;
    g_autofree char *path = published_path(round->folder);
    if (found && !round->bucket->member && access(path, F_OK) != 0)
        return error_set(error, ERROR_IO,
                         "%s is missing, so there is no telling who last wrote to %s; back the "
                         "directory up, and give the backup a bucket",
                         path, round->bucket->options.address);
    if (found && (round->bucket->member
                      ? found->last_order > round->bucket->tenure
                      : version != round->published.before && version != round->published.after))
        return refuse_taken_over(round, error);
    round->published.before = round->published.after = version;
    g_autoptr(GString) signed_file = found && found->last_order != round->bucket->tenure
                                         ? encode_for_bucket(round, *found)
                                         : NULL;
    round->is_claimed = signed_file ? put_manifest(round, signed_file, error)
                                    : write_published(round->folder, round->published, error);
    return round->is_claimed;
}

/* Checks a segment that has its blocks, and writes its keys on the disk. Gives those, or NULL. */
static GString *write_keys(const char *folder, const struct segment *segment, struct error *error) {
    g_autofree uint64_t *tags = g_new0(uint64_t, segment->counts.field_count + 1);
    g_autofree char *name = segment_file_name(segment->facts.name, KEYS_SUFFIX),
                    *path = g_build_filename(folder, name, NULL);
    g_autoptr(GString) keys =
        segment_check(segment, tags, error) ? segment_keys_file(segment, tags) : NULL;
    return keys && file_replace(path, buffer_text(keys), error) ? g_steal_pointer(&keys) : NULL;
}

/* The keys are written first: while the manifest lacks them, they mark objects to be deleted. */
static bool upload_segment(struct round *round, const struct segment_facts *facts,
                           struct error *error) {
    g_autoptr(shared_segment) segment =
        claim(round, error) ? segment_open(round->folder, facts, error) : NULL;
    g_autoptr(GString) keys = segment ? write_keys(round->folder, segment, error) : NULL;
    g_autofree char *name = segment_file_name(facts->name, SEGMENT_SUFFIX),
                    *keys_name = segment_file_name(facts->name, KEYS_SUFFIX);
    return keys && object_put(round->store, name, bytes_text(segment->bytes), error) &&
           object_put(round->store, keys_name, buffer_text(keys), error);
}

/* Makes the bucket's manifest list what will be sealed after that change. */
static bool publish(struct round *round, struct manifest_change change, struct error *error) {
    g_autoptr(shared_listing) listing = history_list(round->history, error);
    if (!listing)
        return false;
    g_autoptr(shared_listing) changed = listing_change(listing, change);
    g_autoptr(GArray) sealed = g_array_new(FALSE, FALSE, sizeof(struct segment_facts));
    EACH_FACTS (facts, changed)
        g_array_append_vals(sealed, facts, facts->is_sealed != 0);
    g_autoptr(GString) file =
        encode_for_bucket(round, (struct listing){.segments = sealed, .fields = changed->fields});
    struct published published = round->published;
    if (published.before == published.after &&
        (published.after == load_word(file->str) || (published.after == 0 && sealed->len == 0)))
        return true;
    round->published.last_order = listing->last_order;
    return claim(round, error) && put_manifest(round, file, error);
}

/* Files are deleted only once the bucket's manifest lists them, so an owner that has been shut out
 * keeps them. */
static bool seal_week(struct round *round, const struct segment_facts *first,
                      const struct segment_facts *end, bool is_due, int64_t end_ms,
                      struct error *error) {
    g_autofree struct segment_facts *sealed = g_new(struct segment_facts, end - first);
    size_t count = 0;
    for (const struct segment_facts *facts = first; facts < end && clock_steady_ms() < end_ms;
         facts++) {
        /* Until it is sealed, a cluster's history takes Redis's memory. */
        if (facts->is_sealed || !(is_due || (round->bucket->member && segment_is_ripe(facts))))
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

static bool seal_weeks(struct round *round, bool is_final, struct error *error) {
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
static bool delete_objects(struct round *round, uint64_t segment, struct error *error) {
    int lock = history_lock_sealed(round->history, segment, error);
    if (lock < 0)
        return error->kind == ERROR_UNAVAILABLE;
    g_autofree char *name = segment_file_name(segment, SEGMENT_SUFFIX),
                    *keys_name = segment_file_name(segment, KEYS_SUFFIX),
                    *keys_path = g_build_filename(round->folder, keys_name, NULL);
    bool is_deleted = claim(round, error) && object_delete(round->store, name, error) &&
                      object_delete(round->store, keys_name, error);
    if (is_deleted) {
        page_cache_empty(round->folder);
        unlink(keys_path);
    }
    close(lock);
    return is_deleted;
}

/* The claim comes after it, so that it cannot have what a new owner has uploaded. */
static GPtrArray *list_own_objects(struct round *round, struct error *error) {
    g_autoptr(GPtrArray) names =
        connect_once(round, error) ? object_list(round->store, error) : NULL;
    round->is_claimed = false;
    return names && claim(round, error) ? g_steal_pointer(&names) : NULL;
}

/* The bucket's manifest is up to date, so it names none of these. */
static bool delete_unlisted(struct round *round, bool lists_bucket, struct error *error) {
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
static bool delete_dropped(struct round *round, struct error *error) {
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
    struct round round = {history, folder, bucket, stops, read_published(folder)};
    bool lists_bucket = is_final && bucket->owner_inode == inode_of(folder);
    bool is_done = seal_weeks(&round, is_final, error) &&
                   publish(&round, (struct manifest_change){0}, error) &&
                   (bucket->member ? delete_dropped(&round, error)
                                   : delete_unlisted(&round, lists_bucket, error));
    object_store_free(round.store);
    g_free(round.manifest_tag);
    return is_done || error_prefix(error, "cannot bring the bucket up to date");
}

static bool derive_keys(struct object_store *store, const char *folder,
                        const struct segment_facts *facts, struct error *error) {
    g_autofree char *name = segment_file_name(facts->name, SEGMENT_SUFFIX);
    GBytes *bytes = object_get_start(store, name, facts->bytes, error);
    g_autoptr(shared_segment) segment =
        bytes ? segment_from_bytes(folder, facts, bytes, error) : NULL;
    g_autoptr(GString) keys = segment ? write_keys(folder, segment, error) : NULL;
    return keys != NULL;
}

/* The bucket's keys only spare reading the segment, so their loss is no loss. */
static bool fetch_keys(struct object_store *store, const char *folder,
                       const struct segment_facts *facts, struct error *error) {
    g_autofree char *name = segment_file_name(facts->name, KEYS_SUFFIX),
                    *path = g_build_filename(folder, name, NULL);
    g_autoptr(GBytes) keys = object_get(store, name, error);
    g_autoptr(shared_segment) segment = keys && file_replace(path, bytes_text(keys), error)
                                            ? segment_open(folder, facts, error)
                                            : NULL;
    return segment || (error->kind == ERROR_INPUT && derive_keys(store, folder, facts, error));
}

bool history_mend_keys(struct history *history, const struct segment_facts *facts,
                       struct error *error) {
    struct bucket_settings bucket;
    g_autoptr(owned_object_store) store =
        bucket_open(history_folder(history), &bucket, NULL, error);
    return store && fetch_keys(store, history_folder(history), facts, error);
}

bool history_finds_bucket(struct history *history, struct error *error) {
    struct bucket_settings bucket;
    g_autoptr(owned_object_store) store =
        bucket_open(history_folder(history), &bucket, NULL, error);
    g_autoptr(GBytes) start = store ? object_get_start(store, MANIFEST_NAME, 1, error) : NULL;
    return start || error_prefix(error, "this may be the wrong store, so its segments are kept");
}

/* The names of the writer's manifests: one, or one for each partition of a cluster. */
static GPtrArray *find_manifests(struct bucket_settings *bucket, struct error *error) {
    uint64_t wanted = bucket->writer;
    bucket->writer = 0;
    g_autoptr(owned_object_store) store = bucket_connect(bucket, NULL, error);
    g_autoptr(GPtrArray) names = store ? object_list(store, error) : NULL;
    g_autoptr(GPtrArray) manifests = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) writers = g_string_new(NULL);
    size_t count = 0;
    if (!names)
        return NULL;
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i], *slash = strchr(name, '/');
        uint64_t writer = slash ? segment_number_in(name, slash) : 0;
        if (!writer || (wanted && writer != wanted) ||
            !(g_str_equal(slash + 1, MANIFEST_NAME) ||
              segment_number_in(slash + 1, "." MANIFEST_NAME)))
            continue;
        if (writer != bucket->writer)
            g_string_append_printf(writers, "%s%016" PRIx64, count++ ? ", " : "", writer);
        bucket->writer = writer;
        g_ptr_array_add(manifests, g_strdup(slash + 1));
    }
    if (count == 0)
        error_set(error, ERROR_INPUT, "%s holds no history%s", bucket->options.address,
                  wanted ? " of that writer" : "");
    if (count > 1)
        error_set(error, ERROR_CONFIG, "%s holds several histories; give --writer one of %s",
                  bucket->options.address, writers->str);
    return count == 1 ? g_steal_pointer(&manifests) : NULL;
}

static bool adopt_manifest(struct history *history, struct object_store *store, const char *name,
                           struct bucket_settings *bucket, struct error *error) {
    const char *folder = history_folder(history);
    g_autofree char *tag = NULL;
    g_autoptr(shared_listing) listing = get_manifest(store, name, &tag, error);
    if (!listing)
        return false;
    bucket->tenure = listing->last_order;
    EACH_FACTS (facts, listing)
        if (!fetch_keys(store, folder, facts, error))
            return false;
    return write_published(folder, (struct published){listing->version, listing->version}, error) &&
           history_change(history, listing_as_change(listing), error);
}

bool history_adopt(struct history *history, struct bucket_settings bucket, struct error *error) {
    g_autoptr(GPtrArray) names = find_manifests(&bucket, error);
    g_autoptr(owned_object_store) store = names ? bucket_connect(&bucket, NULL, error) : NULL;
    for (guint i = 0; store && i < names->len; i++)
        if (!adopt_manifest(history, store, names->pdata[i], &bucket, error))
            return false;
    return store && bucket_write(history_folder(history), &bucket, error) &&
           history_allow_sealed(history, error);
}
