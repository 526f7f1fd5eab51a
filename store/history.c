#include "store/history.h"

#include "core/lock.h"
#include "io/file.h"
#include "io/folder.h"
#include "io/source.h"
#include "store/bucket_restore.h"
#include "store/gathering.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    LOCAL_FORMAT = 1,
    FORMAT = 2, /* Some segments may be sealed. */
    FIRST_SEALED_LOCK = 1024,
    MOST_KEPT_SEGMENTS = 4096,
    MOST_ATTEMPTS = 100,
};

struct history {
    char *folder;
    unsigned users; /* Under `all_lock`. */
    GMutex lock;
    bool exists;
    struct gathering *gathering; /* For the data directory of a node. */
    struct listing *listing;
    GHashTable *segments; /* Those that have been opened, by name. */
};

static GMutex all_lock;
static GList *all;

bool history_is_meant(const char *path) {
    return g_file_test(path, G_FILE_TEST_IS_DIR) && !source_is_replica(path);
}

const char *history_folder(const struct history *history) {
    return history->folder;
}

static char *locks_path(const struct history *history) {
    return g_build_filename(history->folder, "locks", NULL);
}

static int take_lock(const struct history *history, off_t first, off_t count,
                     enum lock_manner manner, struct error *error) {
    g_autofree char *path = locks_path(history);
    struct flock range = {
        .l_type = manner == LOCK_SHARE ? F_RDLCK : F_WRLCK, .l_start = first, .l_len = count};
    int descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600), result = -1;
    while (descriptor >= 0 &&
           (result = fcntl(descriptor, manner == LOCK_TRY ? F_OFD_SETLK : F_OFD_SETLKW, &range)) !=
               0 &&
           errno == EINTR)
        continue;
    if (result == 0)
        return descriptor;
    bool is_taken = descriptor >= 0 && errno == EAGAIN;
    error_from_errno(error, "cannot write to %s", history->folder);
    error->kind = is_taken ? ERROR_UNAVAILABLE : ERROR_IO;
    if (descriptor >= 0)
        close(descriptor);
    return -1;
}

int history_lock(const struct history *history, int first, int last, enum lock_manner manner,
                 struct error *error) {
    return take_lock(history, first, last - first + 1, manner, error);
}

static off_t lock_of_sealed(uint64_t segment) {
    return FIRST_SEALED_LOCK + (off_t)(segment >> 2);
}

int history_lock_sealed(const struct history *history, uint64_t segment, struct error *error) {
    return take_lock(history, lock_of_sealed(segment), 1, LOCK_TRY, error);
}

static bool holds_segments(const char *folder) {
    g_autoptr(GDir) names = g_dir_open(folder, 0, NULL);
    const char *name;
    while (names && (name = g_dir_read_name(names)))
        if (g_str_has_suffix(name, SEGMENT_SUFFIX) || g_str_has_suffix(name, KEYS_SUFFIX))
            return true;
    return false;
}

/* The file that names the format is written last, so a store either has it or is still empty. */
static bool attach(struct history *history, struct error *error) {
    g_autofree char *path = g_build_filename(history->folder, FORMAT_NAME, NULL), *contents = NULL;
    g_autoptr(GError) failure = NULL;
    guint64 format;
    if (history->exists)
        return true;
    bool has_segments = access(path, F_OK) != 0 && holds_segments(history->folder);
    if (!g_file_get_contents(path, &contents, NULL, &failure))
        return (failure->code == G_FILE_ERROR_NOENT && !has_segments) ||
               error_set(error, ERROR_IO, "%s", failure->message);
    if (!g_ascii_string_to_unsigned(g_strchomp(contents), 10, 1, UINT32_MAX, &format, NULL))
        return error_set(error, ERROR_INPUT,
                         "%s is damaged; it should hold the number of the format", path);
    if (format > FORMAT)
        return error_set(
            error, ERROR_INPUT,
            "%s is in format %d, from a newer release of Updraft; this one reads up to format %d",
            history->folder, (int)format, FORMAT);
    return history->exists = true;
}

static bool write_format(const struct history *history, int format, struct error *error) {
    g_autofree char *path = g_build_filename(history->folder, FORMAT_NAME, NULL),
                    *text = g_strdup_printf("%d\n", format);
    return file_replace(path, text_of(text), error);
}

bool history_allow_sealed(struct history *history, struct error *error) {
    return write_format(history, FORMAT, error);
}

static bool write_first_files(struct history *history, struct error *error) {
    g_autofree char *parent = g_path_get_dirname(history->folder),
                    *grandparent = g_path_get_dirname(parent);
    g_autoptr(shared_listing) empty = listing_new();
    if (!manifest_write(history->folder, empty, error) ||
        !write_format(history, LOCAL_FORMAT, error))
        return false;
    path_sync(parent);
    path_sync(grandparent);
    return history->exists = true;
}

static bool create(struct history *history, struct error *error) {
    int lock = folder_make(history->folder, error)
                   ? history_lock(history, LOCK_ADDING, LOCK_ADDING, LOCK_WAIT, error)
                   : -1;
    if (lock < 0)
        return false;
    bool exists = attach(history, error) && (history->exists || write_first_files(history, error));
    close(lock);
    return exists;
}

static struct history *find_or_add(const char *real_path) {
    g_autofree char *folder = g_build_filename(real_path, HISTORY_FOLDER, NULL);
    HOLD_LOCK(&all_lock);
    GList *found = all;
    while (found && strcmp(((struct history *)found->data)->folder, folder) != 0)
        found = found->next;
    if (!found) {
        struct history *history = g_new(struct history, 1);
        *history = (struct history){
            g_steal_pointer(&folder),
            .segments = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, segment_release)};
        g_mutex_init(&history->lock);
        found = all = g_list_prepend(all, history);
    }
    ((struct history *)found->data)->users++;
    return found->data;
}

struct history *history_open(const char *data_folder, bool creates, struct error *error) {
    if (creates && folder_is_of_node(data_folder)) {
        error_set(error, ERROR_CONFIG,
                  "%s belongs to a node of a cluster, whose history only its queue changes",
                  data_folder);
        return NULL;
    }
    if (creates && !folder_make(data_folder, error))
        return NULL;
    g_autofree char *real_path = realpath(data_folder, NULL);
    if (!real_path || (history_is_meant(real_path) && access(real_path, R_OK | X_OK) != 0)) {
        error_from_errno(error, "cannot read %s", data_folder);
        return NULL;
    }
    if (!creates && !folder_holds_data(real_path)) {
        error_set(error, ERROR_INPUT, "%s is not a data directory; %s", data_folder,
                  holds_segments(real_path) ? "name the folder that holds it"
                  : history_is_meant(real_path)
                      ? "name the files in it, or make one with updraft import"
                      : "make one with updraft import");
        return NULL;
    }
    struct history *history = find_or_add(real_path);
    g_mutex_lock(&history->lock);
    bool is_open = true;
    if (!history->exists && folder_is_of_node(real_path))
        is_open = history->exists = (history->gathering = gathering_new(real_path, error)) != NULL;
    is_open = is_open && attach(history, error) &&
              (history->exists || !creates || create(history, error));
    g_mutex_unlock(&history->lock);
    if (!is_open)
        g_clear_pointer(&history, history_close);
    return history;
}

void history_close(struct history *history) {
    HOLD_LOCK(&all_lock);
    if (!history || --history->users > 0)
        return;
    all = g_list_remove(all, history);
    listing_release(history->listing);
    gathering_free(history->gathering);
    g_hash_table_unref(history->segments);
    g_mutex_clear(&history->lock);
    g_free(history->folder);
    g_free(history);
}

static void keep_listed_segments(struct history *history) {
    g_autoptr(GHashTable) old = history->segments;
    history->segments = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, segment_release);
    EACH_FACTS (facts, history->listing) {
        struct segment *segment = g_hash_table_lookup(old, &facts->name);
        if (segment && segment->facts.is_sealed == facts->is_sealed)
            g_hash_table_insert(history->segments, &segment->facts.name, segment_share(segment));
    }
}

struct listing *history_list(struct history *history, struct error *error) {
    HOLD_LOCK(&history->lock);
    uint64_t version = history->listing ? history->listing->version : 0;
    if (!attach(history, error))
        return NULL;
    if (!history->exists)
        return listing_new();
    if (!(history->gathering ? gathering_list(history->gathering, &history->listing, error)
                             : manifest_read(history->folder, &history->listing, error)))
        return NULL;
    if (history->listing->version != version)
        keep_listed_segments(history);
    return listing_share(history->listing);
}

/* With the lock. */
static struct segment *open_or_fetch(struct history *history, const struct segment_facts *facts,
                                     struct error *error) {
    struct segment *segment = segment_open(history->folder, facts, error);
    struct bucket_settings bucket;
    if (segment || error->kind != ERROR_UNAVAILABLE)
        return segment;
    bool is_fetched = facts->is_sealed
                          ? bucket_read(history->folder, &bucket, error) && bucket.member &&
                                history_mend_keys(history, facts, error)
                          : history->gathering && gathering_fetch(history->gathering, facts, error);
    return is_fetched ? segment_open(history->folder, facts, error) : NULL;
}

struct segment *history_open_segment(struct history *history, const struct segment_facts *facts,
                                     struct error *error) {
    HOLD_LOCK(&history->lock);
    return open_or_fetch(history, facts, error);
}

static struct segment *find_segment(struct history *history, const struct segment_facts *facts,
                                    struct error *error) {
    HOLD_LOCK(&history->lock);
    struct segment *segment = g_hash_table_lookup(history->segments, &facts->name);
    if (segment)
        return segment_share(segment);
    if ((segment = open_or_fetch(history, facts, error)) &&
        g_hash_table_size(history->segments) < MOST_KEPT_SEGMENTS)
        g_hash_table_insert(history->segments, &segment->facts.name, segment_share(segment));
    return segment;
}

static gboolean is_unwanted(void *name, void *segment, void *pointer) {
    const struct segment_test *test = pointer;
    (void)name;
    return !test->is_wanted(test->context, &((const struct segment *)segment)->facts);
}

void history_keep_open(struct history *history, struct segment_test test) {
    HOLD_LOCK(&history->lock);
    g_hash_table_foreach_remove(history->segments, is_unwanted, &test);
}

/* Fails if the segment is being deleted, or has been since it was listed. */
static bool pin(struct history_view *view, const struct history *history,
                const struct segment *segment, struct error *error) {
    struct flock range = {
        .l_type = F_RDLCK, .l_start = lock_of_sealed(segment->facts.name), .l_len = 1};
    if (!view->pins) {
        g_autofree char *path = locks_path(history);
        view->pins = g_memdup2(&(int){open(path, O_RDONLY | O_CLOEXEC)}, sizeof(int));
    }
    bool is_taken =
        *view->pins >= 0 && fcntl(*view->pins, F_OFD_SETLK, &range) != 0 && errno == EAGAIN;
    return (!is_taken && access(segment->path, F_OK) == 0) ||
           error_set(error, ERROR_UNAVAILABLE, "%s has gone", segment->path);
}

static bool open_segments(struct history_view *view, struct history *history,
                          struct segment_test test, struct error *error) {
    view->segments = g_ptr_array_new_with_free_func(segment_release);
    EACH_FACTS (facts, view->listing) {
        if (test.is_wanted && !test.is_wanted(test.context, facts))
            continue;
        struct segment *segment = find_segment(history, facts, error);
        if (!segment)
            return false;
        g_ptr_array_add(view->segments, segment);
        if (!segment->blocks && !pin(view, history, segment, error))
            return false;
    }
    return true;
}

/* A file may be merged away between the listing and its opening; then a newer state has its rows.
 */
bool history_view_open(struct history_view *view, struct history *history, struct segment_test test,
                       struct error *error) {
    uint64_t failed_version = 0;
    *view = (struct history_view){0};
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        if (!(view->listing = history_list(history, error)))
            return false;
        if (open_segments(view, history, test, error))
            return true;
        bool may_help =
            error->kind == ERROR_UNAVAILABLE && view->listing->version != failed_version;
        failed_version = view->listing->version;
        history_view_close(view);
        if (!may_help)
            break;
    }
    if (error->kind == ERROR_UNAVAILABLE) {
        error->kind = ERROR_INPUT;
        error_prefix(error, "a segment is missing (see updraft verify --help)");
    }
    return false;
}

void history_view_close(struct history_view *view) {
    if (view->pins)
        close(*view->pins);
    g_clear_pointer(&view->pins, g_free);
    g_clear_pointer(&view->segments, g_ptr_array_unref);
    g_clear_pointer(&view->listing, listing_release);
}

static bool change_manifest(struct history *history, struct manifest_change change,
                            struct error *error) {
    int lock = history_lock(history, LOCK_MANIFEST, LOCK_MANIFEST, LOCK_WAIT, error);
    if (lock < 0)
        return false;
    g_autoptr(shared_listing) listing = history_list(history, error);
    g_autoptr(shared_listing) changed = listing ? listing_change(listing, change) : NULL;
    bool is_written = changed && manifest_write(history->folder, changed, error);
    close(lock);
    return is_written;
}

bool history_change(struct history *history, struct manifest_change change, struct error *error) {
    if (change.added_count > 0 && !path_sync(history->folder))
        return error_from_errno(error, "cannot write to %s", history->folder);
    if (!change_manifest(history, change, error))
        return false;
    for (size_t i = 0; i < change.removed_count; i++) {
        g_autofree char *path = segment_path(history->folder, change.removed[i].name);
        unlink(path);
    }
    return true;
}
