/* A segment of the event log. Whatever it holds, the reader must account for every number once. The
 * input is read as a segment, and again as the packed batch of a frame with sound checksums. */
#include "formats/packed.h"
#include "formats/writers.h"
#include "store/event_reader.h"
#include "store/snapshot.h"
#include "tests/fuzz/support.h"

#include <zstd.h>

enum {
    LAST_EVENT = 5000,
    ROWS_AT_ONCE = 3,
};

static void read_segment(struct text segment) {
    g_autofree char *path = event_segment_path(scratch_folder(), 1);
    g_autoptr(owned_event_reader) reader = event_reader_new(scratch_folder(), 0, NULL);
    g_autoptr(GString) lines = g_string_new(NULL);
    struct event_run run;
    struct error error;
    if (!event_log_move_head(scratch_folder(), (struct event_place){1, LAST_EVENT}, false, &error))
        g_error("%s", error.message);
    write_scratch_file(path, segment);
    for (uint64_t last = 0; last < LAST_EVENT;) {
        if (!event_reader_next(reader, ROWS_AT_ONCE, &run, &error))
            g_error("%s", error.message);
        g_assert(run.batch && run.batch->count > 0 && run.is_damage == (run.missing > 0));
        for (size_t row = 0; row < run.batch->count; row++) {
            last += MAX(run.missing, 1);
            g_assert(event_number(run.batch, row) == last);
        }
        g_assert(event_reader_place(reader) == last && last <= LAST_EVENT);
        jsonl_write(g_string_truncate(lines, 0), run.batch);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    g_autofree char *packed = g_memdup2(bytes, length);
    struct packed_view view = {0};
    struct error error;
    read_segment(input_text(bytes, length));
    if (length > 0 && packed_open(&view, (struct text){packed, length}, &error)) {
        size_t room = ZSTD_compressBound(length);
        g_autofree char *compressed = g_malloc(room);
        struct text body = {compressed, ZSTD_compress(compressed, room, packed, length, 1)};
        struct event_frame frame = event_frame_make(1, view.batch.count, body);
        g_autoptr(GString) segment = g_string_new(NULL);
        buffer_append(segment, BYTES_OF(frame));
        buffer_append(segment, body);
        read_segment(buffer_text(segment));
    }
    packed_view_destroy(&view);
    return 0;
}
