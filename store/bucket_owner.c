#include "store/bucket_owner.h"

#include "core/arithmetic.h"
#include "io/file.h"
#include "store/page_cache.h"

#include <sys/stat.h>
#include <unistd.h>

enum {
    CLUSTER_WRITER = 0xc, /* All partitions write to one folder, so one reader serves for all. */
};

static uint64_t inode_of(const char *folder) {
    struct stat status;
    return stat(folder, &status) == 0 ? status.st_ino : 0;
}

static char *published_path(const char *folder) {
    return g_build_filename(folder, PUBLISHED_NAME, NULL);
}

struct published published_read(const char *folder) {
    g_autofree char *path = published_path(folder), *bytes = NULL;
    struct published published = {0};
    size_t length;
    if (g_file_get_contents(path, &bytes, &length, NULL))
        memcpy(&published, bytes, MIN(length, sizeof published));
    return published;
}

bool published_write(const char *folder, struct published published, struct error *error) {
    g_autofree char *path = published_path(folder);
    return file_replace(path, BYTES_OF(published), error);
}

bool bucket_is_owned_by(const struct bucket_settings *bucket, const char *folder) {
    return bucket->owner_inode == inode_of(folder);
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
    } else if (given->address && !bucket_is_owned_by(&bucket, folder)) {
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
    uint64_t published_order = published_read(history_folder(history)).last_order;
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

static const char *manifest_name(const struct bucket_settings *bucket) {
    g_autofree char *name = segment_file_name(bucket->member, "." MANIFEST_NAME);
    return bucket->member ? g_intern_string(name) : MANIFEST_NAME;
}

struct listing *bucket_get_manifest(struct object_store *store, const char *name, char **tag,
                                    struct error *error) {
    g_autoptr(GBytes) bytes = object_get_tagged(store, name, tag, error);
    struct listing *listing = bytes ? listing_decode(bytes_text(bytes)) : NULL;
    if (bytes && !listing)
        error_set(error, ERROR_IO, "the bucket's manifest is damaged");
    return listing;
}

/* A store with no manifest may be another store altogether, and must not get half the history. */
static bool holds_sealed(struct bucket_round *round, struct error *error) {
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

static bool refuse_taken_over(const struct bucket_round *round, struct error *error) {
    return error_set(error, ERROR_IO,
                     "another data directory has taken over the objects of %s in %s", round->folder,
                     round->bucket->options.address);
}

GString *round_encode_manifest(const struct bucket_round *round, struct listing listing) {
    listing.last_order = round->bucket->tenure;
    return listing_encode(&listing);
}

bool round_put_manifest(struct bucket_round *round, const GString *file, struct error *error) {
    struct published *published = &round->published;
    published->after = load_word(file->str);
    if (!published_write(round->folder, *published, error))
        return false;
    if (!object_replace(round->store, manifest_name(round->bucket), buffer_text(file),
                        &round->manifest_tag, error))
        return error->kind == ERROR_UNAVAILABLE && refuse_taken_over(round, error);
    published->before = published->after;
    return published_write(round->folder, *published, error);
}

bool round_connect(struct bucket_round *round, struct error *error) {
    return round->store || (round->store = bucket_connect(round->bucket, round->stops, error));
}

bool round_claim(struct bucket_round *round, struct error *error) {
    if (round->is_claimed)
        return true;
    if (!bucket_is_owned_by(round->bucket, round->folder))
        return error_set(error, ERROR_CONFIG,
                         "%s is a copy, and only reads its bucket; if the original is out of use, "
                         "take over with --bucket %s",
                         round->folder, round->bucket->options.address);
    if (!round_connect(round, error))
        return false;
    g_clear_pointer(&round->manifest_tag, g_free);
    g_autoptr(shared_listing) found = bucket_get_manifest(
        round->store, manifest_name(round->bucket), &round->manifest_tag, error);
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
                                         ? round_encode_manifest(round, *found)
                                         : NULL;
    round->is_claimed = signed_file ? round_put_manifest(round, signed_file, error)
                                    : published_write(round->folder, round->published, error);
    return round->is_claimed;
}
