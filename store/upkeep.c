#include "store/upkeep.h"

#include "io/folder.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_referred_to(const struct segment *segment, uint32_t target, uint32_t block,
                           uint32_t *next) {
    uint32_t first = segment->targets[target].first_reference,
             count = segment->targets[target + 1].first_reference - first;
    /* A target's blocks often come in their own order, so the search starts after the last. */
    for (uint32_t i = 0; i < count; i++)
        if (segment->references[first + (next[target] + i) % count] == block) {
            next[target] = (next[target] + i + 1) % count;
            return true;
        }
    return false;
}

static bool check_block(const struct segment *segment, uint32_t block, struct block_reader *reader,
                        struct block_sink *sink, uint32_t *next, struct error *error) {
    block_sink_clear(sink);
    if (!segment_open_block(segment, block, reader, error) ||
        !segment_append(segment, 0, block, reader, (struct row_choice){NULL, reader->count}, 0,
                        sink, error))
        return false;
    struct block_bounds found =
        block_bounds_of(&sink->builder.batch, &(struct stretch){0, 0, (uint32_t)reader->count}, 1);
    struct block_bounds claimed = key_bounds(segment->facts.week, &segment->keys[block]);
    bool agrees = memcmp(&found.box, &claimed.box, sizeof found.box) == 0 &&
                  found.first_ms == claimed.first_ms && found.last_ms == claimed.last_ms &&
                  found.has_shapes == claimed.has_shapes &&
                  found.first_ms >= segment->facts.first_ms &&
                  found.last_ms <= segment->facts.last_ms;
    for (size_t i = 0; i < reader->stretch_count; i++)
        agrees &= is_referred_to(segment, (uint32_t)reader->targets[i], block, next);
    return agrees || segment_blame(segment, "a block does not agree with its keys", error);
}

static bool check_segment(const struct segment *segment, struct error *error) {
    struct block_reader *reader = block_reader_new();
    g_autofree uint32_t *next = g_new0(uint32_t, segment->counts.target_count);
    const char *padding =
        (const char *)g_bytes_get_data(segment->bytes, NULL) + segment->counts.block_bytes;
    struct block_sink sink;
    uint64_t rows = 0;
    bool is_sound = (load_word(padding) &
                     first_bytes_mask((size_t)((const char *)segment->keys - padding))) == 0 ||
                    segment_blame(segment, "its padding is not zero", error);
    block_sink_init(&sink, PART_REPORT, NULL);
    for (uint32_t block = 0; is_sound && block < segment->counts.key_count;
         rows += segment->keys[block++].rows)
        is_sound = check_block(segment, block, reader, &sink, next, error);
    block_sink_destroy(&sink);
    block_reader_free(reader);
    return is_sound && (rows == segment->facts.rows ||
                        segment_blame(segment, "it has the wrong number of reports", error));
}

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

static bool verify_listed(struct history *history, const struct listing *listing, bool discards,
                          struct history_census *census, struct error *error) {
    EACH_FACTS (facts, listing) {
        struct segment *segment = segment_open(history_folder(history), facts, error);
        bool is_sound = segment && check_segment(segment, error);
        g_clear_pointer(&segment, segment_release);
        if (is_sound) {
            count_segment(census, facts);
            continue;
        }
        if (error->kind == ERROR_IO)
            return false;
        log_line("%s", error->message);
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

static bool copy_segments(const struct history_view *view, struct history *copy,
                          struct history_census *census, struct error *error) {
    for (guint i = 0; i < view->segments->len; i++) {
        const struct segment *segment = view->segments->pdata[i];
        g_autofree char *path = segment_path(history_folder(copy), segment->facts.name);
        if (!check_segment(segment, error) ||
            !file_replace(
                path, (struct text){g_bytes_get_data(segment->bytes, NULL), segment->facts.bytes},
                error))
            return false;
        count_segment(census, &segment->facts);
    }
    const struct listing *listing = view->listing;
    bool is_listed =
        history_change(copy,
                       (struct manifest_change){.added = (void *)listing->segments->data,
                                                .added_count = listing->segments->len,
                                                .fields = (void *)listing->fields->pdata},
                       error);
    count_manifest(census, copy);
    return is_listed;
}

/* It is built in a folder of its own, so that half a backup cannot pass for an empty history. */
bool history_back_up(const char *data_folder, const char *new_folder, struct history_census *census,
                     struct error *error) {
    g_autoptr(shared_history) history = history_open(data_folder, false, error);
    g_autofree char *target = g_build_filename(new_folder, HISTORY_FOLDER, NULL),
                    *draft = g_build_filename(new_folder, "unfinished-backup", NULL);
    g_autofree char *drafted = g_build_filename(draft, HISTORY_FOLDER, NULL);
    struct history_view view = {0};
    struct folder folder = {0};
    *census = (struct history_census){0};
    if (history && access(target, F_OK) == 0)
        return error_set(error, ERROR_IO, "%s already has a history; back up to a new directory",
                         new_folder);
    if (!history || !folder_open(&folder, draft, error))
        return false;
    folder.is_temporary = true;
    folder_remove(drafted);
    struct history *copy = history_view_open(&view, history, (struct segment_test){0}, error)
                               ? history_open(draft, true, error)
                               : NULL;
    bool is_copied = copy && copy_segments(&view, copy, census, error);
    history_close(copy);
    history_view_close(&view);
    is_copied = is_copied && ((rename(drafted, target) == 0 && path_sync(new_folder)) ||
                              error_from_errno(error, "cannot write %s", target));
    folder_close(&folder);
    return is_copied;
}
