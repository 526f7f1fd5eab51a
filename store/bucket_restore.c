#include "store/bucket_restore.h"

#include "io/file.h"
#include "store/bucket_owner.h"
#include "store/segment_check.h"

#include <inttypes.h>

static bool derive_keys(struct object_store *store, const char *folder,
                        const struct segment_facts *facts, struct error *error) {
    g_autofree char *name = segment_file_name(facts->name, SEGMENT_SUFFIX);
    GBytes *bytes = object_get_start(store, name, facts->bytes, error);
    g_autoptr(shared_segment) segment =
        bytes ? segment_from_bytes(folder, facts, bytes, error) : NULL;
    g_autoptr(GString) keys = segment ? segment_write_keys(folder, segment, error) : NULL;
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
    g_autoptr(shared_listing) listing = bucket_get_manifest(store, name, &tag, error);
    if (!listing)
        return false;
    bucket->tenure = listing->last_order;
    EACH_FACTS (facts, listing)
        if (!fetch_keys(store, folder, facts, error))
            return false;
    return published_write(folder, (struct published){listing->version, listing->version}, error) &&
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
