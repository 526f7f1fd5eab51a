#include "store/vault.h"

#include "io/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_ATTEMPTS = 50,
    TINY_BYTES = 64, /* Such a file may be rewritten in place within one step of its clock. */
};

/* A file on this disk, as it was when it was last read. */
struct known_file {
    struct stat status;
    struct vault_file *file;
    uint64_t round; /* In which it was last of use. */
};

struct vault {
    struct locker *locker;
    _Atomic uint64_t *beats;
    GString *index;
    GPtrArray *files;
    GHashTable *known; /* By path. */
    uint64_t round;
    bool is_copied_out;
};

struct locker *locker_of_partition(const struct redis_address *queue, unsigned partition) {
    struct redis_address own = redis_partition(queue, (int)partition);
    return locker_new(&own, ":state");
}

struct locker *locker_of_events(const struct redis_address *queue) {
    return locker_new(queue, ":events");
}

struct locker *locker_of_zones(const struct redis_address *queue) {
    return locker_new(queue, ":zones");
}

static void free_known(void *known) {
    vault_file_free(((struct known_file *)known)->file);
    g_free(known);
}

struct vault *vault_new(struct locker *locker, _Atomic uint64_t *beats) {
    struct vault *vault = g_new(struct vault, 1);
    *vault = (struct vault){locker, beats, g_string_new(NULL), g_ptr_array_new(),
                            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_known)};
    return vault;
}

void vault_free(struct vault *vault) {
    if (!vault)
        return;
    locker_free(vault->locker);
    g_string_free(vault->index, TRUE);
    g_ptr_array_unref(vault->files);
    g_hash_table_unref(vault->known);
    g_free(vault);
}

struct locker *vault_locker(const struct vault *vault) {
    return vault->locker;
}

static void beat(const struct vault *self) {
    if (self->beats)
        ++*self->beats;
}

static const char *chunk_at(const struct vault_file *file, size_t index) {
    return g_array_index(file->chunks, struct chunk_name, index).digits;
}

static struct text chunk_within(struct text all, size_t index) {
    struct text rest = text_after(all, index * CHUNK_BYTES);
    return (struct text){rest.bytes, MIN(rest.length, CHUNK_BYTES)};
}

static void add_chunk(struct vault_file *file, struct text bytes) {
    struct chunk_name name = chunk_name_of(bytes);
    g_array_append_val(file->chunks, name);
    file->bytes += bytes.length;
}

/* ERROR_INPUT if the file has gone, so that the caller starts again. */
static int open_listed(const char *path, struct error *error) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    bool has_gone = descriptor < 0 && errno == ENOENT;
    if (descriptor < 0)
        error_from_errno(error, "cannot read %s", path);
    if (has_gone)
        error->kind = ERROR_INPUT;
    return descriptor;
}

static bool is_unchanged(const struct stat *a, const struct stat *b) {
    return a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

static struct vault_file *remember(struct vault *self, const char *path, const struct stat *status,
                                   struct vault_file *file) {
    struct known_file known = {*status, file, self->round};
    g_hash_table_insert(self->known, g_strdup(path), g_memdup2(&known, sizeof known));
    return file;
}

/* A small file may change at any moment, so `kept`, which may be NULL, gets the bytes of one that
 * it has to read. */
static const struct vault_file *measure(struct vault *self, const char *folder, const char *name,
                                        GBytes **kept, struct error *error) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    struct known_file *known = g_hash_table_lookup(self->known, path);
    struct stat status = {0};
    if (known && stat(path, &status) == 0 && is_unchanged(&status, &known->status) &&
        status.st_size > TINY_BYTES) {
        known->round = self->round;
        return known->file;
    }
    int descriptor = open_listed(path, error);
    if (descriptor < 0)
        return NULL;
    g_autofree char *chunk = g_malloc(CHUNK_BYTES);
    struct vault_file *file = vault_file_new(name);
    ssize_t got = fstat(descriptor, &status) == 0 ? CHUNK_BYTES : -1;
    for (; got == CHUNK_BYTES && (got = read(descriptor, chunk, CHUNK_BYTES)) > 0; beat(self))
        add_chunk(file, (struct text){chunk, (size_t)got});
    if (got < 0) {
        error_from_errno(error, "cannot read %s", path);
        g_clear_pointer(&file, vault_file_free);
    } else if (kept && file->bytes < CHUNK_BYTES) {
        *kept = g_bytes_new(chunk, file->bytes);
    }
    close(descriptor);
    return file ? remember(self, path, &status, file) : NULL;
}

static gboolean is_out_of_use(void *path, void *known, void *self) {
    (void)path;
    return ((struct known_file *)known)->round != ((struct vault *)self)->round;
}

static void end_round(struct vault *self) {
    g_hash_table_foreach_remove(self->known, is_out_of_use, self);
    self->round++;
}

static int compare_names(const void *a, const void *b, void *unused) {
    (void)unused;
    return strcmp(a, b);
}

static GTree *new_list(void) {
    return g_tree_new_full(compare_names, NULL, g_free, (GDestroyNotify)g_bytes_unref);
}

void vault_list_tree(const char *folder, const char *name, const char *const *skipped,
                     GTree *files) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autoptr(GDir) entries = g_dir_open(path, 0, NULL);
    if (!entries && g_file_test(path, G_FILE_TEST_IS_REGULAR))
        g_tree_insert(files, g_strdup(name), NULL);
    for (const char *entry; entries && (entry = g_dir_read_name(entries));) {
        g_autofree char *inner = g_build_filename(name, entry, NULL);
        if (!g_strv_contains(skipped, inner))
            vault_list_tree(folder, inner, skipped, files);
    }
}

static bool upload(struct vault *self, struct lease lease, const char *folder,
                   const struct vault_file *file, GBytes *contents, size_t index,
                   struct error *error) {
    beat(self);
    if (contents)
        return locker_add_chunk(self->locker, lease, chunk_at(file, index),
                                chunk_within(bytes_text(contents), index), error);
    g_autofree char *path = g_build_filename(folder, file->name, NULL),
                    *bytes = g_malloc(CHUNK_BYTES);
    int descriptor = open_listed(path, error);
    if (descriptor < 0)
        return false;
    ssize_t got = pread(descriptor, bytes, MIN(CHUNK_BYTES, file->bytes - index * CHUNK_BYTES),
                        (off_t)(index * CHUNK_BYTES));
    struct text chunk = {bytes, (size_t)MAX(got, 0)};
    close(descriptor);
    if (strcmp(chunk_name_of(chunk).digits, chunk_at(file, index)) == 0)
        return locker_add_chunk(self->locker, lease, chunk_at(file, index), chunk, error);
    g_hash_table_remove(self->known, path);
    return error_set(error, ERROR_INPUT, "%s keeps changing", path);
}

/* `files` borrows what it gets, either from `given` or from what the vault knows. */
static bool measure_all(struct vault *self, const char *folder, GTree *listed, GPtrArray *given,
                        GPtrArray *files, struct error *error) {
    for (GTreeNode *node = g_tree_node_first(listed); node; node = g_tree_node_next(node)) {
        const char *name = g_tree_node_key(node);
        GBytes *contents = g_tree_node_value(node), *kept = NULL;
        struct vault_file *file = contents ? vault_file_new(name) : NULL;
        if (contents) {
            g_ptr_array_add(given, file);
            while (file->bytes < g_bytes_get_size(contents))
                add_chunk(file, chunk_within(bytes_text(contents), file->chunks->len));
        } else if (!(file = (void *)measure(self, folder, name, &kept, error))) {
            return false;
        }
        g_ptr_array_add(files, file);
        if (kept)
            g_tree_insert(listed, g_strdup(name), kept);
    }
    return true;
}

static bool try_to_store(struct vault *self, struct lease lease, const char *folder, GTree *listed,
                         bool insists, struct error *error) {
    g_autoptr(GPtrArray) given = g_ptr_array_new_with_free_func(vault_file_free);
    g_autoptr(GPtrArray) files = g_ptr_array_new();
    g_autoptr(GHashTable) missing = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) index = g_string_new(NULL);
    if (!measure_all(self, folder, listed, given, files, error))
        return false;
    vault_index_write(index, files);
    if (!insists && g_string_equal(index, self->index))
        return true;
    g_string_truncate(self->index, 0); /* A failure leaves it unknown. */
    if (!locker_commit(self->locker, lease, buffer_text(index), missing, error))
        return false;
    bool lacks_some = g_hash_table_size(missing) > 0;
    for (guint i = 0; lacks_some && i < files->len; i++) {
        const struct vault_file *file = files->pdata[i];
        for (guint chunk = 0; chunk < file->chunks->len; chunk++)
            if (g_hash_table_remove(missing, chunk_at(file, chunk)) &&
                !upload(self, lease, folder, file, g_tree_lookup(listed, file->name), chunk, error))
                return false;
    }
    if (lacks_some && !locker_commit(self->locker, lease, buffer_text(index), missing, error))
        return false;
    if (g_hash_table_size(missing) > 0)
        return error_set(error, ERROR_INPUT, "Redis keeps losing what it is sent");
    g_string_assign(self->index, index->str);
    return true;
}

bool vault_store(struct vault *self, struct lease lease, const char *folder, vault_lister *list,
                 void *context, bool insists, struct error *error) {
    bool is_stored = false;
    for (int attempt = 0; !is_stored && attempt < MOST_ATTEMPTS; attempt++) {
        g_autoptr(GTree) listed = new_list();
        if (!list(context, listed, error))
            return false;
        is_stored = try_to_store(self, lease, folder, listed, insists, error);
        if (!is_stored && error->kind != ERROR_INPUT)
            break;
    }
    if (is_stored)
        end_round(self);
    /* So that the next look reads the index. */
    g_ptr_array_set_size(self->files, 0);
    return is_stored;
}

bool vault_look(struct vault *self, bool *has_changed, struct error *error) {
    if (!locker_read_index(self->locker, self->index, has_changed, error))
        return false;
    if (!*has_changed && self->files->len > 0)
        return true;
    self->is_copied_out &= !*has_changed;
    GPtrArray *files = vault_index_read(buffer_text(self->index), error);
    g_ptr_array_unref(self->files);
    self->files = files ? files : g_ptr_array_new();
    return files != NULL;
}

const GPtrArray *vault_files(const struct vault *self) {
    return self->files;
}

static int compare_with_file(const void *name, const void *file) {
    return strcmp(name, (*(struct vault_file *const *)file)->name);
}

const struct vault_file *vault_find(const struct vault *self, const char *name) {
    struct vault_file **found =
        self->files->len
            ? bsearch(name, self->files->pdata, self->files->len, sizeof *found, compare_with_file)
            : NULL;
    return found ? *found : NULL;
}

static bool download(struct vault *self, const struct vault_file *file, size_t index, GString *out,
                     struct error *error) {
    size_t start = out->len;
    beat(self);
    return locker_read_chunk(self->locker, chunk_at(file, index), out, error) &&
           (strcmp(chunk_name_of(text_after(buffer_text(out), start)).digits,
                   chunk_at(file, index)) == 0 ||
            error_set(error, ERROR_IO, "the copy of %s in Redis is damaged", file->name));
}

bool vault_read(struct vault *self, const struct vault_file *file, GString *out,
                struct error *error) {
    for (guint i = 0; i < file->chunks->len; i++)
        if (!download(self, file, i, out, error))
            return false;
    return true;
}

static bool has_chunk(const struct vault_file *old, const struct vault_file *file, size_t index) {
    return old && index < old->chunks->len &&
           strcmp(chunk_at(old, index), chunk_at(file, index)) == 0;
}

static bool write_chunks(struct vault *self, const struct vault_file *file,
                         const struct vault_file *old, int descriptor, const char *path,
                         struct error *error) {
    g_autoptr(GString) chunk = g_string_new(NULL);
    for (size_t i = 0; i < file->chunks->len; i++) {
        if (has_chunk(old, file, i))
            continue;
        if (!download(self, file, i, g_string_truncate(chunk, 0), error))
            return false;
        errno = ENOSPC; /* For a write that falls short. */
        if (pwrite(descriptor, chunk->str, chunk->len, (off_t)(i * CHUNK_BYTES)) !=
            (ssize_t)chunk->len)
            return error_from_errno(error, "cannot write %s", path);
    }
    return ftruncate(descriptor, (off_t)file->bytes) == 0 ||
           error_from_errno(error, "cannot write %s", path);
}

bool vault_fetch(struct vault *self, const struct vault_file *file, const char *folder,
                 struct error *error) {
    g_autofree char *path = g_build_filename(folder, file->name, NULL),
                    *parent = g_path_get_dirname(path), *draft = g_strconcat(path, ".XXXXXX", NULL);
    const struct vault_file *old = measure(self, folder, file->name, NULL, error);
    size_t same = 0;
    while (same < file->chunks->len && has_chunk(old, file, same))
        same++;
    if (old && old->bytes == file->bytes && same == file->chunks->len)
        return true;
    if (same == 0 && !folder_make(parent, error))
        return false;
    int descriptor = same > 0 ? open(path, O_WRONLY | O_CLOEXEC)
                              : g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return error_from_errno(error, "cannot write %s", path);
    bool is_written =
        write_chunks(self, file, same > 0 ? old : NULL, descriptor, path, error) &&
        (same > 0 || rename(draft, path) == 0 || error_from_errno(error, "cannot write %s", path));
    struct stat status;
    g_hash_table_remove(self->known, path);
    if (is_written && fstat(descriptor, &status) == 0) {
        struct vault_file *copy = remember(self, path, &status, vault_file_new(file->name));
        copy->bytes = file->bytes;
        g_array_append_vals(copy->chunks, file->chunks->data, file->chunks->len);
    }
    close(descriptor);
    if (!is_written && same == 0)
        unlink(draft);
    return is_written;
}

static void prune(const struct vault *self, const char *folder, const char *prefix) {
    g_autoptr(GTree) present = new_list();
    vault_list_tree(folder, prefix, (const char *[]){NULL}, present);
    for (GTreeNode *node = g_tree_node_first(present); node; node = g_tree_node_next(node)) {
        g_autofree char *path = g_build_filename(folder, g_tree_node_key(node), NULL);
        if (!vault_find(self, g_tree_node_key(node)))
            unlink(path);
    }
}

static bool fetch_all(struct vault *self, const char *folder, const char *prefix,
                      struct error *error) {
    for (guint i = 0; i < self->files->len; i++) {
        const struct vault_file *file = self->files->pdata[i];
        if (g_str_has_prefix(file->name, prefix) && !vault_fetch(self, file, folder, error))
            return false;
    }
    return true;
}

static bool copy_out(struct vault *self, const char *folder, const char *prefix, bool prunes,
                     struct error *error) {
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        bool is_new;
        if (!vault_look(self, &is_new, error))
            return false;
        if (self->is_copied_out)
            return true;
        if (fetch_all(self, folder, prefix, error)) {
            if (prunes && self->index->len > 0)
                prune(self, folder, prefix);
            end_round(self);
            return self->is_copied_out = true;
        }
        if (error->kind != ERROR_INPUT)
            break;
    }
    return false;
}

bool vault_copy_out(struct vault *self, const char *folder, const char *prefix, bool prunes,
                    struct error *error) {
    g_autofree char *path = g_build_filename(folder, prefix, NULL);
    if (!folder_make(path, error))
        return false;
    int lock = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool is_copied =
        (flock(lock, LOCK_EX) == 0 || error_from_errno(error, "cannot lock %s", path)) &&
        copy_out(self, folder, prefix, prunes, error);
    close(lock);
    return is_copied;
}
