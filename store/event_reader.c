#include "store/event_reader.h"

#include "core/array.h"
#include "core/builder.h"
#include "core/time.h"
#include "filter/filter.h"
#include "formats/packed.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>
#include <zstd.h>

struct event_reader {
    char *data_folder;
    const struct filter *filter;
    struct evaluator *evaluator;
    uint64_t place, head;
    uint64_t segment, offset; /* Where the next frame is likely to be. Zero if that is not known. */

    struct builder frame; /* With its numbers. */
    uint64_t frame_last;
    GArray *rows; /* Of the frame, that are still to be given from `next_row` on. */
    guint next_row;
    struct builder given;
};

struct event_reader *event_reader_new(const char *data_folder, uint64_t after,
                                      const struct filter *filter) {
    struct event_reader *reader = g_new(struct event_reader, 1);
    *reader =
        (struct event_reader){g_strdup(data_folder), filter, filter ? evaluator_new(filter) : NULL,
                              after, .rows = g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    builder_init(&reader->frame, 0, 1);
    builder_init(&reader->given, 0, 1);
    return reader;
}

void event_reader_free(struct event_reader *reader) {
    if (!reader)
        return;
    builder_destroy(&reader->frame);
    builder_destroy(&reader->given);
    g_array_unref(reader->rows);
    evaluator_free(reader->evaluator);
    g_free(reader->data_folder);
    g_free(reader);
}

uint64_t event_reader_place(const struct event_reader *reader) {
    return reader->place;
}

static void start_afresh(struct builder *builder, unsigned parts, size_t rows) {
    builder_destroy(builder);
    builder_init(builder, parts, MAX(rows, 1));
    builder_field(builder, EVENT_NUMBER_FIELD);
}

static void set_field(struct builder *builder, const char *name, struct value value) {
    size_t field = builder_field(builder, name);
    builder_set(builder, &builder->batch.fields[field], &value);
}

/* `segment` is the one at fault, or zero if the events were deleted. */
static void give_gap(struct event_reader *reader, uint64_t last, uint64_t segment,
                     struct event_run *run) {
    static const char words[][2 * SHORT_TEXT_BYTES] = {"gap", "deleted", "damaged"};
    struct builder *gap = &reader->given;
    last = MIN(last, reader->head);
    *run = (struct event_run){&gap->batch, last - reader->place, segment != 0};
    start_afresh(gap, PART_FIELDS, 1);
    set_field(gap, EVENT_NUMBER_FIELD, value_decimal((int64_t)last, 0));
    set_field(gap, "type", value_text(text_of(words[0])));
    set_field(gap, "missing", value_decimal((int64_t)run->missing, 0));
    set_field(gap, "reason", value_text(text_of(words[1 + run->is_damage])));
    gap->batch.count = 1;
    if (run->is_damage) {
        g_autofree char *path = event_segment_path(reader->data_folder, segment);
        log_line("%s is damaged, or the file after it is missing: events %" PRIu64 " to %" PRIu64
                 " cannot be read",
                 path, reader->place + 1, last);
    }
    reader->place = last;
    reader->segment = 0;
}

/* A bolt's answer may have fields that no report could, such as "id", so names are not judged. */
static bool has_sound_values(const struct batch *batch) {
    struct error unused;
    struct batch part = *batch;
    part.field_count = 0;
    bool is_sound = (batch->parts == PART_REPORT || batch->parts == PART_FIELDS) &&
                    packed_check_values(&part, &unused);
    for (size_t row = 0; is_sound && batch->parts == PART_REPORT && row < batch->count; row++)
        is_sound = batch->times_ms[row] == TIME_NONE || time_is_valid(batch->times_ms[row]);
    for (size_t i = 0; is_sound && i < batch->field_count; i++) {
        struct column field = {"value", batch->fields[i].tags, batch->fields[i].cells};
        part = (struct batch){batch->count, PART_FIELDS, .field_count = 1, .fields = &field,
                              .heap = batch->heap};
        is_sound = packed_check_values(&part, &unused);
    }
    return is_sound;
}

/* Takes the events after the reader's place, and lists those that meet the filter. */
static void take_rows(struct event_reader *reader, const struct batch *batch, uint64_t first) {
    size_t skipped = reader->place + 1 - first;
    reader->frame_last = MIN(first + batch->count - 1, reader->head);
    size_t count = reader->frame_last - reader->place;
    struct batch *frame = &reader->frame.batch;
    start_afresh(&reader->frame, batch->parts, count);
    builder_append(&reader->frame, batch, NULL, skipped, count);
    uint32_t *rows = array_resize(reader->rows, count);
    for (uint32_t row = 0; row < count; row++) {
        frame->fields[0].tags[row] = VALUE_DECIMAL;
        frame->fields[0].cells[row] = reader->place + 1 + row;
        rows[row] = row;
    }
    if (reader->filter)
        count = filter_parts(reader->filter) & ~frame->parts
                    ? 0
                    : evaluator_select(reader->evaluator, frame, rows);
    g_array_set_size(reader->rows, (guint)count);
    reader->next_row = 0;
}

static bool unpack(struct event_reader *reader, const struct event_frame *frame, struct text body) {
    unsigned long long length = ZSTD_getFrameContentSize(body.bytes, body.length);
    if (!event_frame_has_body(frame, body) || length > EVENT_FRAME_MOST_BYTES)
        return false;
    g_autofree char *packed = g_malloc(length + SHORT_TEXT_BYTES);
    struct packed_view view = {0};
    struct error unused;
    bool is_sound = ZSTD_decompress(packed, length, body.bytes, body.length) == length &&
                    packed_open(&view, (struct text){packed, length}, &unused) &&
                    view.batch.count == frame->count && view.batch.count <= BATCH_ROWS &&
                    has_sound_values(&view.batch);
    if (is_sound)
        take_rows(reader, &view.batch, frame->first);
    packed_view_destroy(&view);
    return is_sound;
}

enum finding {
    FOUND_FAILURE,
    FOUND_NO_FILE,
    FOUND_NO_FRAME,
    FOUND_EVENTS_OR_GAP,
};

static enum finding read_frame(struct event_reader *reader, int file, struct event_run *run) {
    struct event_frame frame;
    if (!event_frame_find(file, reader->place + 1, &reader->offset, &frame))
        return FOUND_FAILURE;
    if (frame.count == 0)
        return FOUND_NO_FRAME;
    if (frame.first > reader->place + 1) {
        give_gap(reader, frame.first - 1, reader->segment, run);
        return FOUND_EVENTS_OR_GAP;
    }
    g_autofree char *body = g_malloc(frame.body_bytes + 1);
    ssize_t got = pread(file, body, frame.body_bytes, (off_t)(reader->offset + sizeof frame));
    if (got < 0)
        return FOUND_FAILURE;
    if (!unpack(reader, &frame, (struct text){body, (size_t)got}))
        give_gap(reader, frame.first + frame.count - 1, reader->segment, run);
    return FOUND_EVENTS_OR_GAP;
}

static enum finding read_segment(struct event_reader *reader, struct event_run *run,
                                 struct error *error) {
    g_autofree char *path = event_segment_path(reader->data_folder, reader->segment);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    enum finding finding = file >= 0         ? read_frame(reader, file, run)
                           : errno == ENOENT ? FOUND_NO_FILE
                                             : FOUND_FAILURE;
    if (finding == FOUND_FAILURE)
        error_from_errno(error, "cannot read %s", path);
    if (file >= 0)
        close(file);
    return finding;
}

/* Loads the frame that holds the next event, or gives a gap. */
static bool load(struct event_reader *reader, struct event_run *run, struct error *error) {
    enum finding finding = reader->segment ? read_segment(reader, run, error) : FOUND_NO_FILE;
    if (finding == FOUND_FAILURE || finding == FOUND_EVENTS_OR_GAP)
        return finding != FOUND_FAILURE;
    g_autoptr(GArray) firsts = event_segments_list(reader->data_folder);
    if (!firsts)
        return error_from_errno(error, "cannot read the event log in %s", reader->data_folder);
    guint later = 0;
    while (later < firsts->len && g_array_index(firsts, uint64_t, later) <= reader->place + 1)
        later++;
    reader->segment = later > 0 ? g_array_index(firsts, uint64_t, later - 1) : 0;
    reader->offset = 0;
    finding = reader->segment ? read_segment(reader, run, error) : FOUND_NO_FILE;
    if (finding == FOUND_NO_FILE || finding == FOUND_NO_FRAME)
        give_gap(reader,
                 later < firsts->len ? g_array_index(firsts, uint64_t, later) - 1 : UINT64_MAX,
                 finding == FOUND_NO_FRAME ? reader->segment : 0, run);
    return finding != FOUND_FAILURE;
}

bool event_reader_next(struct event_reader *reader, size_t most_rows, struct event_run *run,
                       struct error *error) {
    *run = (struct event_run){0};
    if (reader->place >= reader->head) {
        struct event_place head;
        if (!event_log_head(reader->data_folder, &head, error))
            return false;
        if ((reader->head = head.number) <= reader->place)
            return true;
    }
    if (reader->place >= reader->frame_last && !load(reader, run, error))
        return false;
    if (run->missing)
        return true;
    const struct batch *frame = &reader->frame.batch;
    size_t count = MIN(most_rows, reader->rows->len - reader->next_row);
    run->batch = frame;
    if (count < frame->count) {
        start_afresh(&reader->given, frame->parts, count);
        builder_append(&reader->given, frame,
                       &g_array_index(reader->rows, uint32_t, reader->next_row), 0, count);
        run->batch = &reader->given.batch;
    }
    reader->next_row += (guint)count;
    reader->place =
        reader->next_row == reader->rows->len
            ? reader->frame_last
            : event_number(frame, g_array_index(reader->rows, uint32_t, reader->next_row)) - 1;
    return true;
}
