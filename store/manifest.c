/* Keys are "field" and an index, "segment" with a week and an order, and "totals"; numbers in them
 * are big-endian. LMDB checks nothing, so each value starts with a checksum, and the totals sum
 * those. */
#include "store/manifest.h"

#include "core/limits.h"

#include <lmdb.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#define MAP_BYTES ((size_t)4 << 30)

struct manifest {
    char *path;
    MDB_env *environment;
};

/* Stored. */
struct totals {
    uint64_t last_order, checksum_sum;
};

struct transaction {
    MDB_txn *handle;
    MDB_dbi database;
    struct totals totals;
};

struct listing *listing_new(void) {
    struct listing *listing = g_atomic_rc_box_new0(struct listing);
    listing->segments = g_array_new(FALSE, FALSE, sizeof(struct segment_facts));
    listing->fields = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    return listing;
}

struct listing *listing_share(struct listing *listing) {
    return g_atomic_rc_box_acquire(listing);
}

static void clear_listing(void *pointer) {
    g_array_unref(((struct listing *)pointer)->segments);
    g_ptr_array_unref(((struct listing *)pointer)->fields);
}

void listing_release(struct listing *listing) {
    if (listing)
        g_atomic_rc_box_release_full(listing, clear_listing);
}

static bool check(const struct manifest *manifest, int result, struct error *error) {
    bool is_damage = result == MDB_CORRUPTED || result == MDB_INVALID ||
                     result == MDB_PAGE_NOTFOUND || result == MDB_NOTFOUND ||
                     result == MDB_VERSION_MISMATCH;
    return result == MDB_SUCCESS ||
           (is_damage ? error_set(error, ERROR_INPUT, "%s is damaged; restore it from a backup",
                                  manifest->path)
                      : error_set(error, ERROR_IO, "cannot use %s: %s", manifest->path,
                                  mdb_strerror(result)));
}

static MDB_val value_of(struct text bytes) {
    return (MDB_val){bytes.length, (void *)bytes.bytes};
}

static uint64_t checksum_of(struct text key, struct text contents) {
    return XXH3_64bits_withSeed(contents.bytes, contents.length,
                                XXH3_64bits(key.bytes, key.length));
}

static int put(struct transaction *transaction, struct text key, struct text contents) {
    uint64_t checksum = checksum_of(key, contents);
    MDB_val stored_key = value_of(key), value = {sizeof checksum + contents.length};
    int result =
        mdb_put(transaction->handle, transaction->database, &stored_key, &value, MDB_RESERVE);
    if (result == MDB_SUCCESS)
        memcpy(mempcpy(value.mv_data, &checksum, sizeof checksum), contents.bytes, contents.length);
    transaction->totals.checksum_sum += checksum;
    return result;
}

static int commit(struct transaction *transaction, int result) {
    struct totals totals = transaction->totals;
    if (result == MDB_SUCCESS &&
        (result = put(transaction, text_of("totals"),
                      (struct text){(const char *)&totals, sizeof totals})) == MDB_SUCCESS)
        return mdb_txn_commit(transaction->handle);
    mdb_txn_abort(transaction->handle);
    return result;
}

static int begin(const struct manifest *manifest, unsigned flags, struct transaction *transaction) {
    *transaction = (struct transaction){0};
    int result = mdb_txn_begin(manifest->environment, NULL, flags, &transaction->handle);
    if (result == MDB_SUCCESS && (result = mdb_dbi_open(transaction->handle, NULL, 0,
                                                        &transaction->database)) != MDB_SUCCESS)
        mdb_txn_abort(transaction->handle);
    return result;
}

/* A file that was cut short would otherwise end the process with SIGBUS. */
static int check_length(const struct manifest *manifest) {
    MDB_envinfo info;
    MDB_stat statistics;
    struct stat file;
    mdb_env_info(manifest->environment, &info);
    mdb_env_stat(manifest->environment, &statistics);
    return stat(manifest->path, &file) == 0 &&
                   (size_t)file.st_size / statistics.ms_psize > info.me_last_pgno &&
                   file.st_size % statistics.ms_psize == 0
               ? MDB_SUCCESS
               : MDB_CORRUPTED;
}

struct manifest *manifest_open(const char *folder, bool creates, struct error *error) {
    struct manifest *manifest = g_new(struct manifest, 1);
    *manifest = (struct manifest){g_build_filename(folder, "manifest", NULL)};
    struct stat file;
    struct transaction transaction;
    unsigned flags =
        MDB_NOSUBDIR | MDB_NOTLS | (access(folder, W_OK) == 0 ? 0 : MDB_RDONLY | MDB_NOLOCK);
    int result = !creates && (stat(manifest->path, &file) != 0 || file.st_size == 0)
                     ? MDB_NOTFOUND
                     : mdb_env_create(&manifest->environment);
    if (!result && !(result = mdb_env_set_mapsize(manifest->environment, MAP_BYTES)) &&
        !(result = mdb_env_open(manifest->environment, manifest->path, flags, 0600)) &&
        !(result = check_length(manifest)))
        result = mdb_reader_check(manifest->environment, NULL);
    if (!result && creates && !(result = begin(manifest, 0, &transaction)))
        result = commit(&transaction, MDB_SUCCESS);
    if (!check(manifest, result, error))
        g_clear_pointer(&manifest, manifest_close);
    return manifest;
}

void manifest_close(struct manifest *manifest) {
    if (!manifest)
        return;
    mdb_env_close(manifest->environment);
    g_free(manifest->path);
    g_free(manifest);
}

/* Also loads the totals. */
static int load(struct transaction *transaction, struct listing *listing) {
    MDB_cursor *cursor;
    MDB_val stored_key, value;
    uint64_t sum = 0;
    bool has_totals = false;
    int result = mdb_cursor_open(transaction->handle, transaction->database, &cursor);
    if (result != MDB_SUCCESS)
        return result;
    while (!(result = mdb_cursor_get(cursor, &stored_key, &value, MDB_NEXT)) &&
           value.mv_size - sizeof sum <= 2 * (size_t)LIMIT_FIELD_NAME_BYTES &&
           stored_key.mv_size < 32) {
        struct text key = {stored_key.mv_data, stored_key.mv_size},
                    contents = {(char *)value.mv_data + sizeof sum, value.mv_size - sizeof sum};
        if (load_word(value.mv_data) != checksum_of(key, contents))
            break;
        has_totals =
            text_equal(key, text_of("totals")) && contents.length == sizeof transaction->totals;
        sum += has_totals ? 0 : load_word(value.mv_data);
        if (has_totals)
            memcpy(&transaction->totals, contents.bytes, contents.length);
        else if (text_starts_with(key, "field"))
            g_ptr_array_add(listing->fields, g_strndup(contents.bytes, contents.length));
        else if (contents.length == sizeof(struct segment_facts))
            g_array_append_vals(listing->segments, contents.bytes, 1);
    }
    mdb_cursor_close(cursor);
    return result == MDB_NOTFOUND && has_totals && sum == transaction->totals.checksum_sum
               ? MDB_SUCCESS
               : MDB_CORRUPTED;
}

bool manifest_read(struct manifest *manifest, struct listing **listing, struct error *error) {
    struct transaction transaction;
    int result = begin(manifest, MDB_RDONLY, &transaction);
    if (result != MDB_SUCCESS)
        return check(manifest, result, error);
    if (!*listing || (*listing)->version != mdb_txn_id(transaction.handle)) {
        listing_release(*listing);
        *listing = listing_new();
        (*listing)->version = mdb_txn_id(transaction.handle);
        if ((result = load(&transaction, *listing)) != MDB_SUCCESS)
            g_clear_pointer(listing, listing_release);
    }
    mdb_txn_abort(transaction.handle);
    return check(manifest, result, error);
}

enum {
    KEY_BYTES = 24
};

static struct text key_of(const struct segment_facts *facts, char key[KEY_BYTES]) {
    char *at =
        mempcpy(stpcpy(key, "segment"),
                &(uint32_t){GUINT32_TO_BE((uint32_t)facts->week ^ 1u << 31)}, sizeof(uint32_t));
    return text_between(key,
                        mempcpy(at, &(uint64_t){GUINT64_TO_BE(facts->order)}, sizeof(uint64_t)));
}

static int add_fields(struct transaction *transaction, const struct listing *listing,
                      const char *const *fields) {
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
    int result = MDB_SUCCESS;
    for (guint i = 0; i < listing->fields->len; i++)
        g_hash_table_add(known, listing->fields->pdata[i]);
    for (; fields && *fields && !result; fields++) {
        char key[KEY_BYTES],
            *end = mempcpy(stpcpy(key, "field"),
                           &(uint32_t){GUINT32_TO_BE(g_hash_table_size(known))}, sizeof(uint32_t));
        if (g_hash_table_add(known, (void *)*fields))
            result = put(transaction, text_between(key, end), text_of(*fields));
    }
    return result;
}

static int apply(struct transaction *transaction, struct manifest_change change) {
    g_autoptr(shared_listing) listing = listing_new();
    char key[KEY_BYTES];
    int result = load(transaction, listing);
    for (size_t i = 0; i < change.removed_count && !result; i++) {
        MDB_val stored_key = value_of(key_of(&change.removed[i], key));
        transaction->totals.checksum_sum -=
            checksum_of(key_of(&change.removed[i], key),
                        (struct text){(const char *)&change.removed[i], sizeof *change.removed});
        result = mdb_del(transaction->handle, transaction->database, &stored_key, NULL);
    }
    for (size_t i = 0; i < change.added_count && !result; i++) {
        struct segment_facts facts = change.added[i];
        facts.order = facts.order ? facts.order : transaction->totals.last_order + 1;
        transaction->totals.last_order = MAX(transaction->totals.last_order, facts.order);
        result = put(transaction, key_of(&facts, key),
                     (struct text){(const char *)&facts, sizeof facts});
    }
    return result ? result : add_fields(transaction, listing, change.fields);
}

bool manifest_change(struct manifest *manifest, struct manifest_change change,
                     struct error *error) {
    struct transaction transaction;
    /* A reader that was killed would keep old pages from being used again. */
    mdb_reader_check(manifest->environment, NULL);
    int result = begin(manifest, 0, &transaction);
    return check(manifest, result ? result : commit(&transaction, apply(&transaction, change)),
                 error);
}
