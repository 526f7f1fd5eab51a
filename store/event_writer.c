#include "store/event_writer.h"

#include "core/builder.h"
#include "core/time.h"
#include "formats/packed.h"
#include "io/file.h"
#include "io/folder.h"
#include "io/output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

enum {
    /* A reader holds one frame in memory, and walks one segment's headers to find it. */
    FRAME_ROWS = 1024,
    FRAME_BYTES = 256 << 10,
    SEGMENT_FRAMES = 4096,
    SEGMENT_BYTES = 16 << 20,
    RETAINED_SEGMENTS = 8, /* At least, since only whole ones are deleted. */
    COMPRESSION_LEVEL = 1,
};

struct event_writer {
    char *data_folder;
    struct folder folder;
    bool syncs, has_head;
    struct retention retention;
    uint64_t log, published, written, framed; /* Each is the last event that has got so far. */
    struct builder gathered;
    ZSTD_CCtx *compressor;
    GString *packed, *unwritten; /* The second holds whole frames. */
    struct open_segment {
        int file; /* Or -1. */
        uint64_t first, bytes, frames;
        int64_t begun_ms;
        bool is_dirty, is_new;
    } segment;
    int64_t tidy_due_ms;
};

static bool cannot_write(const struct event_writer *writer, struct error *error) {
    return error_from_errno(error, "cannot write the event log in %s", writer->folder.path);
}

static bool cut_segment(const char *path, uint64_t last, bool syncs) {
    struct event_frame frame;
    uint64_t offset = 0;
    int file = open(path, O_RDWR | O_CLOEXEC);
    bool is_cut = file >= 0 && event_frame_find(file, last + 1, &offset, &frame) &&
                  (frame.count == 0 ||
                   (ftruncate(file, (off_t)offset) == 0 && (!syncs || fdatasync(file) == 0)));
    if (file >= 0)
        close(file);
    return is_cut;
}

static bool drop_unpublished(struct event_writer *writer, struct error *error) {
    g_autoptr(GArray) firsts = event_segments_list(writer->data_folder);
    if (!firsts)
        return cannot_write(writer, error);
    for (guint i = firsts->len; i-- > 0;) {
        uint64_t first = g_array_index(firsts, uint64_t, i);
        g_autofree char *path = event_segment_path(writer->data_folder, first);
        if (first <= writer->published)
            return cut_segment(path, writer->published, writer->syncs) ||
                   cannot_write(writer, error);
        if (!writer->has_head)
            return error_set(error, ERROR_INPUT, "%s has lost its file \"head\"",
                             writer->folder.path);
        if (unlink(path) != 0)
            return cannot_write(writer, error);
    }
    return true;
}

static bool recover(struct event_writer *writer, struct event_place committed,
                    struct error *error) {
    struct event_place head;
    if (!event_log_head(writer->data_folder, &head, error))
        return false;
    writer->has_head = head.log != 0;
    if (!writer->has_head && committed.number > 0) {
        log_line("%s has lost its head; the numbers go on from the checkpoint's, %" PRIu64,
                 writer->folder.path, committed.number);
        head.log = committed.log;
    }
    writer->log = head.log ? head.log : (uint64_t)clock_wall_ms();
    writer->published = head.number;
    if (committed.log == writer->log && !event_writer_publish(writer, committed.number, error))
        return false;
    writer->framed = writer->written = writer->published;
    return drop_unpublished(writer, error);
}

struct event_writer *event_writer_open(const char *data_folder, bool syncs,
                                       struct retention retention, struct event_place committed,
                                       struct error *error) {
    g_autofree char *path = event_log_path(data_folder, NULL);
    struct event_writer *writer = g_new(struct event_writer, 1);
    *writer = (struct event_writer){.data_folder = g_strdup(data_folder),
                                    .syncs = syncs,
                                    .retention = retention,
                                    .compressor = ZSTD_createCCtx(),
                                    .packed = g_string_new(NULL),
                                    .unwritten = g_string_new(NULL),
                                    .segment = {-1}};
    if (!folder_open(&writer->folder, path, error) || !recover(writer, committed, error))
        g_clear_pointer(&writer, event_writer_close);
    return writer;
}

static void close_segment(struct event_writer *writer) {
    if (writer->segment.file >= 0)
        close(writer->segment.file);
    writer->segment = (struct open_segment){-1};
}

void event_writer_close(struct event_writer *writer) {
    if (!writer)
        return;
    close_segment(writer);
    if (writer->gathered.heap)
        builder_destroy(&writer->gathered);
    ZSTD_freeCCtx(writer->compressor);
    g_string_free(writer->packed, TRUE);
    g_string_free(writer->unwritten, TRUE);
    folder_close(&writer->folder);
    g_free(writer->data_folder);
    g_free(writer);
}

struct event_place event_writer_end(const struct event_writer *writer) {
    return (struct event_place){writer->log, writer->framed + writer->gathered.batch.count};
}

/* After a sync has failed, nobody can say what the disk holds, so another would prove nothing. */
static bool sync_segment(struct event_writer *writer, struct error *error) {
    struct open_segment *segment = &writer->segment;
    if (writer->syncs && segment->is_dirty &&
        (fdatasync(segment->file) != 0 || (segment->is_new && !path_sync(writer->folder.path)))) {
        cannot_write(writer, error);
        error->kind = ERROR_UNAVAILABLE;
        return false;
    }
    segment->is_new &= !segment->is_dirty;
    segment->is_dirty = false;
    return true;
}

static bool segment_is_full(const struct event_writer *writer) {
    const struct open_segment *segment = &writer->segment;
    struct retention retention = writer->retention;
    return segment->bytes > 0 &&
           (segment->frames >= SEGMENT_FRAMES || segment->bytes >= SEGMENT_BYTES ||
            (retention.bytes && (int64_t)segment->bytes >= retention.bytes / RETAINED_SEGMENTS) ||
            (retention.age_ms &&
             clock_steady_ms() - segment->begun_ms >= retention.age_ms / RETAINED_SEGMENTS));
}

static bool write_head(struct event_writer *writer, uint64_t number, struct error *error) {
    if (!event_log_move_head(writer->data_folder, (struct event_place){writer->log, number},
                             writer->syncs, error))
        return false;
    writer->has_head = true;
    writer->published = number;
    return true;
}

/* The head is made first, so that publishing never needs room. */
static bool begin_segment(struct event_writer *writer, struct error *error) {
    g_autofree char *path = event_segment_path(writer->data_folder, writer->written + 1);
    if (!sync_segment(writer, error) || (!writer->has_head && !write_head(writer, 0, error)))
        return false;
    close_segment(writer);
    writer->segment =
        (struct open_segment){open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600),
                              writer->written + 1, .begun_ms = clock_steady_ms(), .is_new = true};
    return writer->segment.file >= 0 || cannot_write(writer, error);
}

static bool write_frames(struct event_writer *writer, struct error *error) {
    struct open_segment *segment = &writer->segment;
    if (writer->unwritten->len == 0)
        return true;
    if ((segment->file < 0 || segment_is_full(writer)) && !begin_segment(writer, error))
        return false;
    if (!write_fully(segment->file, buffer_text(writer->unwritten))) {
        cannot_write(writer, error);
        if (ftruncate(segment->file, (off_t)segment->bytes) != 0 ||
            lseek(segment->file, 0, SEEK_END) < 0)
            error->kind = ERROR_UNAVAILABLE;
        return false;
    }
    segment->bytes += writer->unwritten->len;
    segment->frames++;
    segment->is_dirty = true;
    writer->written = writer->framed;
    g_string_truncate(writer->unwritten, 0);
    return true;
}

static bool end_frame(struct event_writer *writer, struct error *error) {
    const struct batch *batch = &writer->gathered.batch;
    if (batch->count == 0)
        return true;
    packed_append(g_string_truncate(writer->packed, 0), batch, batch->parts);
    size_t room = ZSTD_compressBound(writer->packed->len);
    if (room > EVENT_FRAME_MOST_BYTES)
        return error_set(error, ERROR_INPUT, "these records are too large for the event log");
    char *header = buffer_reserve(writer->unwritten, sizeof(struct event_frame) + room);
    char *body = header + sizeof(struct event_frame);
    size_t length = ZSTD_compressCCtx(writer->compressor, body, room, writer->packed->str,
                                      writer->packed->len, COMPRESSION_LEVEL);
    if (ZSTD_isError(length))
        return error_set(error, ERROR_UNAVAILABLE, "zstd: %s", ZSTD_getErrorName(length));
    struct event_frame frame =
        event_frame_make(writer->framed + 1, batch->count, (struct text){body, length});
    memcpy(header, &frame, sizeof frame);
    buffer_commit(writer->unwritten, body + length);
    writer->framed += batch->count;
    builder_recycle(&writer->gathered);
    return true;
}

bool event_writer_add(struct event_writer *writer, const struct batch *batch, struct error *error) {
    struct builder *gathered = &writer->gathered;
    bool is_behind = writer->unwritten->len > 0;
    size_t row_bytes =
        builder_row_bytes(batch->field_count) + batch->heap.length / MAX(batch->count, 1);
    if (!gathered->heap)
        builder_init(gathered, batch->parts & PART_REPORT, FRAME_ROWS);
    for (size_t first = 0, count; first < batch->count; first += count) {
        count = MIN(batch->count - first, FRAME_ROWS - gathered->batch.count);
        count = MIN(count, FRAME_BYTES / row_bytes + 1);
        builder_append(gathered, batch, NULL, first, count);
        if ((gathered->batch.count == FRAME_ROWS || builder_bytes(gathered) >= FRAME_BYTES) &&
            !end_frame(writer, error))
            return false;
    }
    return is_behind || write_frames(writer, error);
}

bool event_writer_flush(struct event_writer *writer, struct error *error) {
    return end_frame(writer, error) && write_frames(writer, error) && sync_segment(writer, error);
}

bool event_writer_publish(struct event_writer *writer, uint64_t number, struct error *error) {
    if (number <= writer->published)
        return true;
    if (writer->segment.first > writer->published || segment_is_full(writer))
        writer->tidy_due_ms = 0;
    return write_head(writer, number, error);
}

void event_writer_tidy(struct event_writer *writer) {
    struct retention retention = writer->retention;
    if ((!retention.age_ms && !retention.bytes) || clock_steady_ms() < writer->tidy_due_ms)
        return;
    writer->tidy_due_ms =
        retention.age_ms ? clock_steady_ms() + MIN(retention.age_ms / RETAINED_SEGMENTS, MINUTE_MS)
                         : INT64_MAX;
    g_autoptr(GArray) firsts = event_segments_list(writer->data_folder);
    guint doomed = firsts ? firsts->len : 0;
    uint64_t last = writer->written;
    /* The newest published segment is not deleted for its size, or nobody would ever see it. */
    for (int64_t newer_bytes = 0; doomed > 0; doomed--) {
        uint64_t first = g_array_index(firsts, uint64_t, doomed - 1);
        g_autofree char *path = event_segment_path(writer->data_folder, first);
        struct stat status;
        if (last <= writer->published && stat(path, &status) == 0) {
            if ((retention.bytes && newer_bytes > 0 &&
                 newer_bytes + status.st_size > retention.bytes) ||
                (retention.age_ms &&
                 clock_wall_ms() - (status.st_mtime + 1) * SECOND_MS > retention.age_ms))
                break;
            newer_bytes += status.st_size;
        }
        last = first - 1;
    }
    for (guint i = 0; i < doomed; i++) {
        uint64_t first = g_array_index(firsts, uint64_t, i);
        g_autofree char *path = event_segment_path(writer->data_folder, first);
        if (first == writer->segment.first)
            close_segment(writer);
        unlink(path);
    }
}
