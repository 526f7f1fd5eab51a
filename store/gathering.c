#include "store/gathering.h"

#include "core/names.h"
#include "store/bucket.h"
#include "store/history.h"
#include "store/node_folder.h"
#include "store/vault.h"

#include <sys/stat.h>
#include <unistd.h>

enum {
    FRESH_MS = 50,     /* One answer lists the history several times. */
    FAILURE_MS = 1000, /* So that those who wait in line do not each wait for Redis. */
    MOST_ATTEMPTS = 20,
    STRAY_AFTER_S = 10, /* Until then, another process may have a newer listing. */
};

struct member {
    struct vault *vault;
    struct listing *listing; /* NULL unless it is that of the vault's last look. */
};

struct gathering {
    char *data_folder;
    unsigned count;
    struct member *members;
    bool has_changed;
    int64_t due_ms;
    struct error failure;
};

struct gathering *gathering_new(const char *data_folder, struct error *error) {
    struct redis_address queue = {0};
    g_autofree char *cache = g_build_filename(data_folder, HISTORY_FOLDER, NULL);
    if (!node_folder_read(data_folder, &queue, error) || !folder_make(cache, error))
        return NULL;
    struct gathering *self = g_new(struct gathering, 1);
    unsigned count = (unsigned)queue.partition_count;
    *self = (struct gathering){g_strdup(data_folder), count, g_new0(struct member, count)};
    for (unsigned i = 0; i < count; i++)
        self->members[i].vault = vault_new(locker_of_partition(&queue, i), NULL);
    return self;
}

void gathering_free(struct gathering *self) {
    if (!self)
        return;
    for (unsigned i = 0; i < self->count; i++) {
        vault_free(self->members[i].vault);
        listing_release(self->members[i].listing);
    }
    g_free(self->members);
    g_free(self->data_folder);
    g_free(self);
}

/* Any partition's settings lead to the bucket, so those of the first that has them are kept. */
static bool follow(struct gathering *self, struct member *member, bool *has_bucket,
                   struct error *error) {
    bool has_changed;
    if (!vault_look(member->vault, &has_changed, error))
        return false;
    const struct vault_file *manifest = vault_find(member->vault, HISTORY_FOLDER "/" MANIFEST_NAME),
                            *bucket = vault_find(member->vault, HISTORY_FOLDER "/" SETTINGS_NAME);
    if (has_changed || !member->listing) {
        g_autoptr(GString) bytes = g_string_new(NULL);
        g_clear_pointer(&member->listing, listing_release);
        self->has_changed = true;
        if ((manifest && !vault_read(member->vault, manifest, bytes, error)) ||
            (bucket && !*has_bucket &&
             !vault_fetch(member->vault, bucket, self->data_folder, error)))
            return false;
        if (!(member->listing = manifest ? listing_decode(buffer_text(bytes)) : listing_new()))
            return error_set(error, ERROR_IO, "its manifest is damaged");
    }
    *has_bucket |= bucket != NULL;
    return true;
}

static bool follow_all(struct gathering *self, struct error *error) {
    bool has_bucket = false;
    for (unsigned i = 0; i < self->count; i++)
        for (int attempt = 1; !follow(self, &self->members[i], &has_bucket, error); attempt++)
            if (error->kind != ERROR_INPUT || attempt == MOST_ATTEMPTS)
                return error_prefix(error, "the answer would lack the history of partition %u", i);
    return true;
}

static struct listing *unite(const struct gathering *self) {
    g_autoptr(GArray) segments = g_array_new(FALSE, FALSE, sizeof(struct segment_facts));
    g_autoptr(GPtrArray) fields = names_new();
    g_autoptr(shared_listing) empty = listing_new();
    for (unsigned i = 0; i < self->count; i++) {
        const struct listing *listing = self->members[i].listing;
        g_array_append_vals(segments, listing->segments->data, listing->segments->len);
        for (guint field = 0; field < listing->fields->len; field++)
            g_ptr_array_add(fields, listing->fields->pdata[field]);
    }
    struct listing *united = listing_change(
        empty, listing_as_change(&(struct listing){.segments = segments, .fields = fields}));
    g_autoptr(GString) file = listing_encode(united);
    united->version = load_word(file->str);
    return united;
}

static void delete_strays(const struct gathering *self, const struct listing *listing) {
    g_autofree char *folder = g_build_filename(self->data_folder, HISTORY_FOLDER, NULL);
    g_autoptr(GHashTable) listed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GDir) names = g_dir_open(folder, 0, NULL);
    EACH_FACTS (facts, listing)
        g_hash_table_add(listed, segment_file_name(facts->name, facts->is_sealed ? KEYS_SUFFIX
                                                                                 : SEGMENT_SUFFIX));
    for (const char *name; names && (name = g_dir_read_name(names));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        struct stat status;
        if ((strstr(name, SEGMENT_SUFFIX) || strstr(name, KEYS_SUFFIX)) &&
            !g_hash_table_contains(listed, name) && stat(path, &status) == 0 &&
            status.st_mtime + STRAY_AFTER_S < time(NULL))
            unlink(path);
    }
}

bool gathering_list(struct gathering *self, struct listing **listing, struct error *error) {
    if (clock_steady_ms() >= self->due_ms) {
        bool is_whole = follow_all(self, &self->failure);
        self->failure.kind = is_whole ? ERROR_NONE : self->failure.kind;
        self->due_ms = clock_steady_ms() + (is_whole ? FRESH_MS : FAILURE_MS);
    }
    if (self->failure.kind) {
        *error = self->failure;
        return false;
    }
    if (self->has_changed || !*listing) {
        listing_release(*listing);
        delete_strays(self, *listing = unite(self));
    }
    self->has_changed = false;
    return true;
}

bool gathering_fetch(struct gathering *self, const struct segment_facts *facts,
                     struct error *error) {
    g_autofree char *name = segment_path(HISTORY_FOLDER, facts->name);
    for (unsigned i = 0; i < self->count; i++) {
        const struct vault_file *file = vault_find(self->members[i].vault, name);
        if (!file)
            continue;
        if (vault_fetch(self->members[i].vault, file, self->data_folder, error))
            return true;
        if (error->kind == ERROR_INPUT)
            break;
        error->kind = ERROR_IO;
        return error_prefix(error, "the answer would lack the history of partition %u", i);
    }
    self->due_ms = 0;
    return error_set(error, ERROR_UNAVAILABLE, "%s has gone from Redis", name);
}
