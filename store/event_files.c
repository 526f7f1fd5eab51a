#include "store/event_files.h"

#include "core/value_order.h"
#include "io/file.h"
#include "io/folder.h"
#include "io/output.h"
#include "store/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/inotify.h>
#include <unistd.h>
#include <xxhash.h>

#define PLACE_MAGIC "UPDPLAC1"
#define FRAME_MAGIC "UPDEVNT1"
#define SEGMENT_SUFFIX ".events"
#define HIGHEST_NUMBER UINT64_C(99999999999999999)

enum {
    MAGIC_BYTES = 8,
    PLACE_READS = 5,
    SEARCH_BYTES = 16 << 10,
};

/* It fits in a sector, so a crash leaves the old one or the new. */
struct stored_place {
    char magic[MAGIC_BYTES];
    struct event_place place;
    uint64_t checksum;
};

/* Of a stored struct that ends with its checksum. */
static uint64_t checksum_of(struct text stored) {
    return XXH3_64bits(stored.bytes, stored.length - sizeof(uint64_t));
}

char *event_log_path(const char *data_folder, const char *name) {
    return g_build_filename(data_folder, EVENTS_FOLDER, name, NULL);
}

bool event_place_read(const char *path, struct event_place *place, struct error *error) {
    struct stored_place stored = {0};
    bool is_whole = false;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    *place = (struct event_place){0};
    if (file < 0)
        return errno == ENOENT || error_from_errno(error, "cannot read %s", path);
    /* A read that meets a write may see half of it. */
    for (int attempt = 0; attempt < PLACE_READS && !is_whole; attempt++) {
        if (attempt > 0)
            g_usleep(1000);
        is_whole = pread(file, &stored, sizeof stored, 0) == sizeof stored &&
                   stored.checksum == checksum_of(BYTES_OF(stored));
    }
    close(file);
    if (!is_whole || stored.place.number > HIGHEST_NUMBER)
        return error_set(error, ERROR_INPUT, "%s is damaged", path);
    if (memcmp(stored.magic, PLACE_MAGIC, MAGIC_BYTES) != 0)
        return error_set(error, ERROR_INPUT, "%s was written by a newer release of Updraft", path);
    *place = stored.place;
    return true;
}

bool event_place_write(const char *path, struct event_place place, bool syncs,
                       struct error *error) {
    struct stored_place stored = {PLACE_MAGIC, place};
    stored.checksum = checksum_of(BYTES_OF(stored));
    int file = open(path, O_WRONLY | O_CLOEXEC | (syncs ? O_DSYNC : 0));
    if (file < 0 && errno == ENOENT) {
        g_autofree char *folder = g_path_get_dirname(path), *parent = g_path_get_dirname(folder);
        return folder_make(folder, error) && file_replace(path, BYTES_OF(stored), error) &&
               (!syncs || (path_sync(folder) && path_sync(parent)) ||
                error_from_errno(error, "cannot write %s", path));
    }
    bool is_written = (file >= 0 && write_fully(file, BYTES_OF(stored))) ||
                      error_from_errno(error, "cannot write %s", path);
    if (file >= 0)
        close(file);
    return is_written;
}

bool event_log_head(const char *data_folder, struct event_place *head, struct error *error) {
    g_autofree char *path = event_log_path(data_folder, "head");
    return event_place_read(path, head, error);
}

bool event_log_move_head(const char *data_folder, struct event_place head, bool syncs,
                         struct error *error) {
    g_autofree char *path = event_log_path(data_folder, "head");
    return event_place_write(path, head, syncs, error);
}

int event_log_watch(const char *data_folder) {
    g_autofree char *folder = event_log_path(data_folder, NULL);
    struct error unused;
    int watch = folder_make(folder, &unused) ? inotify_init1(IN_CLOEXEC | IN_NONBLOCK) : -1;
    if (watch < 0 || inotify_add_watch(watch, folder, IN_CLOSE_WRITE | IN_MOVED_TO) >= 0)
        return watch;
    close(watch);
    return -1;
}

void event_log_silence(int watch) {
    char notices[4096];
    while (read(watch, notices, sizeof notices) > 0)
        continue;
}

char *event_segment_path(const char *data_folder, uint64_t first) {
    g_autofree char *name = g_strdup_printf("%020" PRIu64 SEGMENT_SUFFIX, first);
    return event_log_path(data_folder, name);
}

static int compare_numbers(const void *a, const void *b) {
    return THREE_WAY(load_word(a), load_word(b));
}

GArray *event_segments_list(const char *data_folder) {
    g_autofree char *folder = event_log_path(data_folder, NULL);
    g_autoptr(GDir) names = g_dir_open(folder, 0, NULL);
    if (!names && errno != ENOENT)
        return NULL;
    GArray *firsts = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (const char *name; names && (name = g_dir_read_name(names));) {
        char *suffix;
        uint64_t first = g_ascii_strtoull(name, &suffix, 10);
        if (first > 0 && strcmp(suffix, SEGMENT_SUFFIX) == 0)
            g_array_append_val(firsts, first);
    }
    g_array_sort(firsts, compare_numbers);
    return firsts;
}

struct event_frame event_frame_make(uint64_t first, size_t count, struct text body) {
    struct event_frame frame = {FRAME_MAGIC, first, (uint32_t)count, (uint32_t)body.length,
                                XXH3_64bits(body.bytes, body.length)};
    frame.checksum = checksum_of(BYTES_OF(frame));
    return frame;
}

bool event_frame_has_body(const struct event_frame *frame, struct text body) {
    return body.length == frame->body_bytes &&
           frame->body_checksum == XXH3_64bits(body.bytes, body.length);
}

static bool is_sound(const struct event_frame *frame) {
    return memcmp(frame->magic, FRAME_MAGIC, MAGIC_BYTES) == 0 &&
           frame->checksum == checksum_of(BYTES_OF(*frame)) && frame->count > 0 &&
           frame->first <= HIGHEST_NUMBER && frame->body_bytes <= EVENT_FRAME_MOST_BYTES;
}

/* Goes to the next place where a header may start, so that damage costs only its own frame. */
static bool pass_damage(int segment, uint64_t *offset) {
    char bytes[SEARCH_BYTES];
    *offset += 1;
    ssize_t got = pread(segment, bytes, sizeof bytes, (off_t)*offset);
    if (got < MAGIC_BYTES)
        return got >= 0;
    const char *found = memmem(bytes, (size_t)got, FRAME_MAGIC, MAGIC_BYTES);
    *offset += (uint64_t)(found ? found - bytes : got - MAGIC_BYTES);
    return true;
}

bool event_frame_find(int segment, uint64_t number, uint64_t *offset, struct event_frame *frame) {
    ssize_t got;
    while ((got = pread(segment, frame, sizeof *frame, (off_t)*offset)) == sizeof *frame) {
        if (!is_sound(frame)) {
            if (!pass_damage(segment, offset))
                return false;
        } else if (frame->first + frame->count > number) {
            return true;
        } else {
            *offset += sizeof *frame + frame->body_bytes;
        }
    }
    frame->count = 0;
    return got >= 0;
}
