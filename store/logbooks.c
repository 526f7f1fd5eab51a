#include "store/logbooks.h"

#include "core/time.h"
#include "io/file.h"
#include "store/event_reader.h"
#include "store/zone_edits.h"

static bool verify_events(const char *data_folder, struct logbook_census *census,
                          struct error *error) {
    g_autoptr(owned_event_reader) reader = event_reader_new(data_folder, 0, NULL);
    for (struct event_run run; event_reader_next(reader, BATCH_ROWS, &run, error);) {
        if (!run.batch)
            return true;
        census->events += run.missing ? 0 : run.batch->count;
        census->damaged_events += run.is_damage ? run.missing : 0;
    }
    return false;
}

/* With a `copy`, it appends the sound entries to that. */
static bool read_zone_entries(const char *folder, struct journal_writer *copy, uint64_t *damaged,
                              struct error *error) {
    g_autoptr(GString) buffer = g_string_new(NULL);
    struct journal_place place = {0};
    for (struct journal_entry entry; journal_read(folder, &place, buffer, &entry, error);) {
        if (!entry.bytes.bytes)
            return true;
        *damaged += entry.is_damaged;
        if (copy && !entry.is_damaged && !journal_append(copy, entry.bytes, entry.time_ms, error))
            return false;
    }
    return false;
}

bool logbooks_verify(const char *data_folder, struct logbook_census *census, struct error *error) {
    g_autofree char *zones = g_build_filename(data_folder, ZONES_FOLDER, NULL);
    g_autoptr(GPtrArray) edits = g_ptr_array_new_with_free_func(zone_edit_free);
    *census = (struct logbook_census){0};
    bool has_looked = verify_events(data_folder, census, error) &&
                      read_zone_entries(zones, NULL, &census->damaged_zone_edits, error) &&
                      zone_edits_read(zones, &(struct journal_place){0}, 0, edits, error);
    census->zone_edits = edits->len;
    return has_looked;
}

/* A place may be ahead of the head that was read before it. */
static bool copy_cursors(const char *data_folder, struct event_place head, const char *new_folder,
                         uint64_t new_log, struct error *error) {
    g_autofree char *from = event_log_path(data_folder, EVENT_CURSORS_FOLDER),
                    *to = event_log_path(new_folder, EVENT_CURSORS_FOLDER);
    g_autoptr(GDir) names = g_dir_open(from, 0, NULL);
    for (const char *name; names && (name = g_dir_read_name(names));) {
        g_autofree char *path = g_build_filename(from, name, NULL),
                        *new_path = g_build_filename(to, name, NULL);
        struct event_place place = {0};
        bool is_draft = strchr(name, '.') != NULL;
        if (!is_draft && !event_place_read(path, &place, error))
            return false;
        if (place.log == head.log &&
            !event_place_write(new_path,
                               (struct event_place){new_log, MIN(place.number, head.number)}, true,
                               error))
            return false;
    }
    return true;
}

/* One that retention has just deleted is left out. */
static bool copy_segment(const char *data_folder, uint64_t first, const char *new_folder,
                         struct error *error) {
    g_autofree char *path = event_segment_path(data_folder, first),
                    *new_path = event_segment_path(new_folder, first), *bytes = NULL;
    g_autoptr(GError) failure = NULL;
    size_t length;
    return g_file_get_contents(path, &bytes, &length, &failure)
               ? file_replace(new_path, (struct text){bytes, length}, error)
               : g_error_matches(failure, G_FILE_ERROR, G_FILE_ERROR_NOENT) ||
                     error_set(error, ERROR_IO, "%s", failure->message);
}

static bool copy_events(const char *data_folder, const char *new_folder, struct error *error) {
    struct event_place head;
    if (!event_log_head(data_folder, &head, error))
        return false;
    if (!head.log)
        return true;
    g_autoptr(GArray) segments = event_segments_list(data_folder);
    if (!segments)
        return error_from_errno(error, "cannot read the event log of %s", data_folder);
    struct event_place new_head = {MAX((uint64_t)clock_wall_ms(), head.log + 1), head.number};
    bool is_copied = event_log_move_head(new_folder, new_head, true, error) &&
                     copy_cursors(data_folder, head, new_folder, new_head.log, error);
    for (guint i = 0;
         is_copied && i < segments->len && g_array_index(segments, uint64_t, i) <= head.number; i++)
        is_copied =
            copy_segment(data_folder, g_array_index(segments, uint64_t, i), new_folder, error);
    return is_copied;
}

bool logbooks_copy(const char *data_folder, const char *new_folder, struct error *error) {
    g_autofree char *zones = g_build_filename(data_folder, ZONES_FOLDER, NULL),
                    *new_zones = g_build_filename(new_folder, ZONES_FOLDER, NULL);
    struct journal_writer *copy = journal_writer_new(new_zones, true);
    uint64_t damaged = 0;
    bool is_copied = read_zone_entries(zones, copy, &damaged, error) &&
                     copy_events(data_folder, new_folder, error);
    journal_writer_free(copy);
    if (damaged > 0)
        log_line("%s has damaged edits, which the copy lacks", zones);
    return is_copied;
}
