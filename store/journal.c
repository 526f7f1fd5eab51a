#include "store/journal.h"

#include "core/limits.h"
#include "core/lock.h"
#include "core/time.h"
#include "io/file.h"
#include "io/folder.h"
#include "io/output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>
#include <xxhash.h>

enum {
    SEGMENT_BYTES = 16 << 20,
    MOST_SEGMENTS = 64,
};

struct header {
    uint64_t checksum, length;
    int64_t time_ms;
};

/* A writer never adds to a segment that it did not begin, so only a segment's end can be torn. */
struct journal_writer {
    char *folder;
    bool syncs;
    GMutex lock;
    int descriptor; /* Or -1. */
    size_t length;
};

static uint64_t checksum_of(struct text bytes, int64_t time_ms) {
    return XXH3_64bits_withSeed(bytes.bytes, bytes.length, (uint64_t)time_ms);
}

static char *path_of(const char *folder, uint64_t segment) {
    return g_strdup_printf("%s/%" PRIu64, folder, segment);
}

/* The first segment after `after`, or 0; the last of all; and how many there are. */
struct listing {
    uint64_t next, last, count;
};

static struct listing list_segments(const char *folder, uint64_t after) {
    g_autoptr(GDir) names = g_dir_open(folder, 0, NULL);
    struct listing listing = {0};
    guint64 segment;
    for (const char *name; names && (name = g_dir_read_name(names));) {
        if (!g_ascii_string_to_unsigned(name, 10, 1, INT64_MAX, &segment, NULL))
            continue;
        if (segment > after && (!listing.next || segment < listing.next))
            listing.next = segment;
        listing.last = MAX(listing.last, segment);
        listing.count++;
    }
    return listing;
}

struct journal_writer *journal_writer_new(const char *folder, bool syncs) {
    struct journal_writer *writer = g_new(struct journal_writer, 1);
    *writer = (struct journal_writer){g_strdup(folder), syncs, .descriptor = -1};
    g_mutex_init(&writer->lock);
    return writer;
}

static void end_segment(struct journal_writer *writer) {
    if (writer->descriptor >= 0)
        close(writer->descriptor);
    writer->descriptor = -1;
}

void journal_writer_free(struct journal_writer *writer) {
    if (!writer)
        return;
    end_segment(writer);
    g_mutex_clear(&writer->lock);
    g_free(writer->folder);
    g_free(writer);
}

static bool begin_segment(struct journal_writer *writer, struct error *error) {
    struct listing listing = list_segments(writer->folder, 0);
    if (listing.count >= MOST_SEGMENTS)
        return error_set(error, ERROR_UNAVAILABLE,
                         "too much is waiting to be read; try again later");
    g_autofree char *path =
        path_of(writer->folder, MAX(listing.last + 1, (uint64_t)clock_wall_ms()));
    g_autofree char *parent = g_path_get_dirname(writer->folder);
    if (!folder_make(writer->folder, error))
        return false;
    writer->length = 0;
    writer->descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (writer->descriptor >= 0 &&
        (!writer->syncs || (path_sync(writer->folder) && path_sync(parent))))
        return true;
    error_from_errno(error, "cannot write to the data directory");
    end_segment(writer);
    unlink(path);
    return false;
}

/* Returns a descriptor to sync, or -1. */
static int write_entry(struct journal_writer *writer, struct header header, struct text bytes,
                       struct error *error) {
    if (writer->length >= SEGMENT_BYTES)
        end_segment(writer);
    if (writer->descriptor < 0 && !begin_segment(writer, error))
        return -1;
    int copy = dup(writer->descriptor);
    if (copy >= 0 && write_fully(copy, BYTES_OF(header)) && write_fully(copy, bytes)) {
        writer->length += sizeof header + bytes.length;
        return copy;
    }
    error_from_errno(error, "cannot write to the data directory");
    if (copy < 0 || ftruncate(copy, (off_t)writer->length) != 0 || lseek(copy, 0, SEEK_END) < 0)
        end_segment(writer);
    if (copy >= 0)
        close(copy);
    return -1;
}

bool journal_append(struct journal_writer *writer, struct text bytes, int64_t time_ms,
                    struct error *error) {
    struct header header = {checksum_of(bytes, time_ms), bytes.length, time_ms};
    g_mutex_lock(&writer->lock);
    int descriptor = write_entry(writer, header, bytes, error);
    g_mutex_unlock(&writer->lock);
    if (descriptor < 0)
        return false;
    /* Outside the lock, so that one sync can serve several threads. */
    bool is_kept = !writer->syncs || fdatasync(descriptor) == 0 ||
                   error_from_errno(error, "cannot write to the data directory");
    close(descriptor);
    return is_kept;
}

struct journal_place journal_cut(struct journal_writer *writer) {
    HOLD_LOCK(&writer->lock);
    end_segment(writer);
    return (struct journal_place){list_segments(writer->folder, 0).last + 1};
}

static bool read_entry(const char *folder, bool is_sealed, struct journal_place *place,
                       GString *buffer, struct journal_entry *entry, struct error *error) {
    g_autofree char *path = path_of(folder, place->segment);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    struct header header;
    if (descriptor < 0)
        return errno == ENOENT || error_from_errno(error, "cannot read %s", path);
    ssize_t got = pread(descriptor, &header, sizeof header, (off_t)place->offset);
    bool has_begun = got > 0;
    if (got == sizeof header && header.length <= LIMIT_MESSAGE_BYTES) {
        struct text bytes = {g_string_set_size(buffer, header.length)->str, header.length};
        got = pread(descriptor, buffer->str, bytes.length, (off_t)(place->offset + sizeof header));
        if (got == (ssize_t)bytes.length && bytes.length > 0) {
            *entry = (struct journal_entry){*place, CLAMP(header.time_ms, 0, TIME_MAX_MS), bytes,
                                            header.checksum != checksum_of(bytes, header.time_ms)};
            place->offset += sizeof header + bytes.length;
        }
    }
    if (has_begun && is_sealed && got >= 0 && !entry->bytes.bytes) {
        *entry = (struct journal_entry){*place, 0, text_of(""), true};
        place->offset = (uint64_t)lseek(descriptor, 0, SEEK_END);
    }
    bool was_read = got >= 0 || error_from_errno(error, "cannot read %s", path);
    close(descriptor);
    return was_read;
}

bool journal_read(const char *folder, struct journal_place *place, GString *buffer,
                  struct journal_entry *entry, struct error *error) {
    *entry = (struct journal_entry){0};
    /* A segment is only known to be whole if it is read after the next was seen. */
    for (uint64_t next = 0; read_entry(folder, next != 0, place, buffer, entry, error);) {
        if (entry->bytes.bytes)
            return true;
        if (next) {
            *place = (struct journal_place){next};
            next = 0;
        } else if (!(next = list_segments(folder, place->segment).next)) {
            return true;
        }
    }
    return false;
}

void journal_trim(const char *folder, struct journal_place place) {
    for (uint64_t segment = 0;
         (segment = list_segments(folder, segment).next) && segment < place.segment;) {
        g_autofree char *path = path_of(folder, segment);
        unlink(path);
    }
}
