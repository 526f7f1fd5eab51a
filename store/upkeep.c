#include "store/upkeep.h"

#include "io/file.h"
#include "io/folder.h"
#include "store/bucket_restore.h"
#include "store/event_files.h"
#include "store/fetcher.h"
#include "store/logbooks.h"
#include "store/segment_check.h"
#include "store/zone_edits.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static void count_segment(struct history_census *census, const struct segment_facts *facts) {
    census->rows += facts->rows;
    census->bytes += facts->bytes;
    census->segments++;
}

static void count_manifest(struct history_census *census, const struct history *history) {
    g_autofree char *path = g_build_filename(history_folder(history), MANIFEST_NAME, NULL);
    struct stat file;
    census->bytes += stat(path, &file) == 0 ? (uint64_t)file.st_size : 0;
}

/* With all its blocks, or NULL unless it is sound. */
static struct segment *fetch_checked(struct segment *segment, struct error *error) {
    g_autoptr(shared_segment) whole = segment_fetch_whole(segment, NULL, error);
    return whole && segment_check(whole, NULL, error) ? g_steal_pointer(&whole) : NULL;
}

static bool error_is_damage(const struct error *error) {
    return error->kind == ERROR_INPUT || error->kind == ERROR_UNAVAILABLE;
}

static struct segment *open_or_mend(struct history *history, const struct segment_facts *facts,
                                    struct error *error) {
    struct segment *segment = segment_open(history_folder(history), facts, error);
    if (segment || !facts->is_sealed || !error_is_damage(error))
        return segment;
    log_line("fetching keys from the bucket again: %s", error->message);
    return history_mend_keys(history, facts, error)
               ? segment_open(history_folder(history), facts, error)
               : NULL;
}

static bool verify_listed(struct history *history, const struct listing *listing, bool discards,
                          struct history_census *census, struct error *error) {
    EACH_FACTS (facts, listing) {
        g_autoptr(shared_segment) segment = open_or_mend(history, facts, error);
        g_autoptr(shared_segment) whole = segment ? fetch_checked(segment, error) : NULL;
        if (whole) {
            count_segment(census, facts);
            continue;
        }
        if (!error_is_damage(error))
            return false;
        log_line("%s", error->message);
        if (discards && facts->is_sealed && !history_finds_bucket(history, error))
            return false;
        census->damaged_segments++;
        census->damaged_rows += facts->rows;
        if (discards &&
            !history_change(history, (struct manifest_change){facts, .removed_count = 1}, error))
            return false;
    }
    count_manifest(census, history);
    return true;
}

bool history_verify(const char *data_folder, bool discards, struct history_census *census,
                    struct error *error) {
    if (folder_is_of_node(data_folder))
        return error_set(
            error, ERROR_CONFIG,
            "%s belongs to a node of a cluster; updraft backup checks all that it copies",
            data_folder);
    g_autoptr(shared_history) history = history_open(data_folder, false, error);
    *census = (struct history_census){0};
    if (!history)
        return false;
    /* So that no segment goes meanwhile. A store that cannot be written to has nobody to fear. */
    int lock = history_lock(history, LOCK_REMOVING, LOCK_REMOVING,
                            discards ? LOCK_WAIT : LOCK_SHARE, error);
    g_autoptr(shared_listing) listing =
        lock >= 0 || !discards ? history_list(history, error) : NULL;
    bool has_looked = listing && verify_listed(history, listing, discards, census, error);
    close(lock);
    return has_looked;
}

typedef bool history_filler(struct history *empty, const void *source, struct error *error);

static bool copy_segments(struct history *copy, const void *source, struct error *error) {
    const struct history_view *view = source;
    g_autoptr(shared_listing) local = listing_change(view->listing, (struct manifest_change){0});
    for (guint i = 0; i < view->segments->len; i++) {
        g_autoptr(shared_segment) segment = fetch_checked(view->segments->pdata[i], error);
        g_autofree char *path =
            segment ? segment_path(history_folder(copy), segment->facts.name) : NULL;
        if (!segment ||
            !file_replace(path, (struct text){segment->blocks, segment->facts.bytes}, error))
            return false;
        g_array_index(local->segments, struct segment_facts, i).is_sealed = false;
    }
    return history_change(copy, listing_as_change(local), error);
}

static bool take_census(struct history *history, struct history_census *census,
                        struct error *error) {
    g_autoptr(shared_listing) listing = history_list(history, error);
    if (!listing)
        return false;
    *census = (struct history_census){0};
    EACH_FACTS (facts, listing)
        count_segment(census, facts);
    count_manifest(census, history);
    return true;
}

/* History goes last, since it is what makes a folder a data directory. */
static const char *const built_parts[] = {ZONES_FOLDER, EVENTS_FOLDER, HISTORY_FOLDER};

static bool has_no_parts(const char *folder, struct error *error) {
    for (size_t i = G_N_ELEMENTS(built_parts); i-- > 0;) {
        g_autofree char *path = g_build_filename(folder, built_parts[i], NULL);
        if (access(path, F_OK) == 0)
            return error_set(error, ERROR_IO, "%s already has %s%s; name a new directory", folder,
                             strcmp(built_parts[i], HISTORY_FOLDER) == 0 ? "a " : "",
                             built_parts[i]);
    }
    return true;
}

static bool move_parts(const char *draft, const char *new_folder, struct error *error) {
    for (size_t i = 0; i < G_N_ELEMENTS(built_parts); i++) {
        g_autofree char *from = g_build_filename(draft, built_parts[i], NULL),
                        *to = g_build_filename(new_folder, built_parts[i], NULL);
        if (access(from, F_OK) == 0 && (rename(from, to) != 0 || !path_sync(new_folder)))
            return error_from_errno(error, "cannot write %s", to);
    }
    return true;
}

/* It is built in a folder of its own, so that half of one cannot pass for an empty history. It gets
 * the logbooks of the `original`, unless that is NULL. */
static bool build_history(const char *new_folder, history_filler *fill, const void *source,
                          const char *original, struct history_census *census,
                          struct error *error) {
    g_autofree char *draft = g_build_filename(new_folder, "unfinished-backup", NULL);
    struct folder folder = {0};
    if (!has_no_parts(new_folder, error) || !folder_open(&folder, draft, error))
        return false;
    folder.is_temporary = true;
    for (size_t i = 0; i < G_N_ELEMENTS(built_parts); i++) {
        g_autofree char *left_over = g_build_filename(draft, built_parts[i], NULL);
        folder_remove(left_over);
    }
    struct history *copy = !original || logbooks_copy(original, draft, error)
                               ? history_open(draft, true, error)
                               : NULL;
    bool is_copied = copy && fill(copy, source, error) && take_census(copy, census, error);
    history_close(copy);
    is_copied = is_copied && move_parts(draft, new_folder, error);
    folder_close(&folder);
    return is_copied;
}

bool history_back_up(const char *data_folder, const char *new_folder, struct history_census *census,
                     struct error *error) {
    g_autoptr(shared_history) history = history_open(data_folder, false, error);
    struct history_view view = {0};
    bool is_copied = history &&
                     history_view_open(&view, history, (struct segment_test){0}, error) &&
                     build_history(new_folder, copy_segments, &view, data_folder, census, error);
    history_view_close(&view);
    return is_copied;
}

static bool adopt(struct history *empty, const void *bucket, struct error *error) {
    return history_adopt(empty, *(const struct bucket_settings *)bucket, error);
}

bool history_restore(const char *address, uint64_t writer, const char *new_folder,
                     struct history_census *census, struct error *error) {
    return build_history(new_folder, adopt, &(struct bucket_settings){{address}, writer}, NULL,
                         census, error);
}
