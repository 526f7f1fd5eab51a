#include "formats/file_reader.h"

#include "formats/packed.h"
#include "io/source.h"

#include <inttypes.h>

enum {
    BLOCK_BYTES = 256 << 10, /* Stays in the processor's cache between reading and parsing. */
    PATIENCE_MS = 100,       /* For what may follow a slow pipe's first line, or an open quote. */
    TITLE_BYTES = 2048,      /* How much may come through a pipe before its header. */
};

struct file_reader {
    struct source *source;
    const char *path;
    struct file_reader_output output;
    struct intake intake;
    const struct format *format;
    void *state; /* The format's; NULL until the head has been read. */
    size_t header_bytes, header_lines;
    bool has_bare_returns; /* Lines end with CR alone, as in Excel's "Macintosh" CSV. */
    bool is_live;
    int64_t patience_ends_ms; /* Zero unless it is waiting for a slow pipe to say more. */
    GString *head;
    bool has_rejoined;

    struct text block;
    struct file_cursor block_start;
    bool block_is_too_long;
    const char *counted_to; /* Lines are counted only as far as rejections need. */
    uint64_t counted_lines;

    bool is_surveying;
    size_t surveyed_times, times_like_days;
    struct error ambiguous_date;
};

static void emit(void *context, const struct batch *batch) {
    struct file_reader *reader = context;
    if (!reader->is_surveying) {
        reader->output.emit(reader->output.context, batch);
        return;
    }
    /* A spreadsheet's days from 1982 to 2064, taken for seconds. */
    for (size_t row = 0; row < batch->count; row++) {
        int64_t time_ms = batch->times_ms[row];
        reader->surveyed_times += time_ms != TIME_NONE;
        reader->times_like_days += time_ms >= 30000 * SECOND_MS && time_ms < 60000 * SECOND_MS;
    }
}

static void reject(void *context, enum loss loss, struct text record, const char *cause) {
    struct file_reader *reader = context;
    char place[PATH_MAX + 64];
    reader->counted_lines += text_count(text_between(reader->counted_to, record.bytes), '\n');
    reader->counted_to = record.bytes;
    uint64_t offset = reader->block_start.offset + (uint64_t)(record.bytes - reader->block.bytes);
    g_snprintf(place, sizeof place, "%s: %s %" PRIu64, source_name(reader->source),
               reader->format->is_text ? "line" : "byte",
               reader->format->is_text ? reader->counted_lines + 1 : offset);
    if (!reader->is_surveying)
        reader->output.reject(reader->output.context, loss, place, cause, record);
    else if (reader->intake.times.ambiguous_dates == 1 && !reader->ambiguous_date.kind)
        error_set(&reader->ambiguous_date, ERROR_INPUT, "%s: %s", place, cause);
}

struct file_reader *file_reader_open(const char *path, bool is_live,
                                     const struct read_options *options, unsigned parts,
                                     uint8_t source_number, struct file_reader_output output,
                                     struct error *error) {
    struct source *source = source_open(path, options->encoding, READER_PADDING + 1, error);
    if (!source)
        return NULL;
    struct file_reader *reader = g_new(struct file_reader, 1);
    *reader = (struct file_reader){.source = source,
                                   .path = path,
                                   .is_live = is_live,
                                   .output = output,
                                   .head = g_string_new(NULL)};
    intake_init(&reader->intake, options, parts, source_number,
                (struct intake_output){reader, emit, reject});
    return reader;
}

void file_reader_close(struct file_reader *reader) {
    if (!reader)
        return;
    if (reader->state)
        reader->format->close(reader->state);
    intake_destroy(&reader->intake);
    source_close(reader->source);
    g_string_free(reader->head, TRUE);
    g_free(reader);
}

struct text file_reader_head(const struct file_reader *reader) {
    return buffer_text(reader->head);
}

void file_reader_rejoin(struct file_reader *reader, struct text head) {
    buffer_append(reader->head, head);
    memset(buffer_reserve(reader->head, READER_PADDING + 1), 0, READER_PADDING + 1);
    reader->has_rejoined = true;
}

int file_reader_descriptor(const struct file_reader *reader) {
    return source_descriptor(reader->source);
}

int64_t file_reader_timeout_ms(const struct file_reader *reader) {
    return reader->patience_ends_ms ? PATIENCE_MS / 4 : -1;
}

/* Starts waiting if need be, and says when the wait is over. */
static bool has_waited_enough(struct file_reader *reader) {
    if (!reader->patience_ends_ms)
        reader->patience_ends_ms = clock_steady_ms() + PATIENCE_MS;
    if (clock_steady_ms() < reader->patience_ends_ms)
        return false;
    reader->patience_ends_ms = 0;
    return true;
}

/* A view's bytes with every line, the last too, ended by a line feed. */
static struct text with_line_feeds(const struct file_reader *reader, struct source_view view) {
    for (size_t i = 0; reader->has_bare_returns && i < view.length; i++)
        view.bytes[i] = (char)(view.bytes[i] == '\r' ? '\n' : view.bytes[i]);
    if (reader->format->is_text && view.is_last && view.length > 0 &&
        view.bytes[view.length - 1] != '\n')
        view.bytes[view.length++] = '\n';
    return (struct text){view.bytes, view.length};
}

/* How much of the bytes belongs to a record that is being skipped, and whether it goes on after
 * them. */
static size_t find_next_record(const struct format *format, struct text bytes, uint32_t *goes_on) {
    const char *line_end = memchr(bytes.bytes, '\n', bytes.length);
    size_t next = !format->is_text ? packed_find_magic(bytes)
                  : line_end       ? (size_t)(line_end + 1 - bytes.bytes)
                                   : bytes.length;
    *goes_on = format->is_text ? !line_end : next == bytes.length;
    return next;
}

static enum file_outcome take_block(struct file_reader *reader, struct file_cursor *cursor,
                                    struct error *error) {
    const struct format *format = reader->format;
    /* A pipe that is rejoined may be in mid-line, which in a table could pass for a whole row. */
    if (cursor->offset == 0)
        *cursor = reader->has_rejoined
                      ? (struct file_cursor){0, 0, cursor->date_order, reader->header_bytes > 0}
                      : (struct file_cursor){reader->header_bytes, reader->header_lines,
                                             cursor->date_order};
    for (size_t wanted = BLOCK_BYTES;; wanted *= 2) {
        struct source_view view;
        if (!source_view(reader->source, cursor->offset, wanted, &view, error))
            return FILE_FAILED;
        if (view.length == 0)
            return view.is_last ? FILE_ENDED : FILE_WAITING;
        struct text bytes = with_line_feeds(reader, view);
        size_t taken;
        reader->block_start = *cursor;
        reader->block = (struct text){bytes.bytes, 0};
        reader->block_is_too_long = false;
        if (cursor->is_in_long_line) {
            taken = find_next_record(format, bytes, &cursor->is_in_long_line);
        } else if ((taken = format->frame(reader->state, bytes, view.is_last)) > 0) {
            reader->block.length = taken;
        } else if (bytes.length > format->record_limit_bytes) {
            reader->block.length = taken = format->record_limit_bytes;
            reader->block_is_too_long = true;
            cursor->is_in_long_line = true;
        } else if (view.length < wanted) {
            taken = reader->is_live && format->is_text ? frame_lines(NULL, bytes, false) : 0;
            if (taken == 0 || !has_waited_enough(reader))
                return FILE_WAITING;
            reader->block.length = taken;
        } else {
            continue;
        }
        cursor->offset += taken;
        reader->patience_ends_ms = 0;
        if (format->is_text)
            cursor->lines += text_count((struct text){bytes.bytes, taken}, '\n');
        return FILE_BLOCK;
    }
}

void file_reader_parse(struct file_reader *reader, uint64_t first_position,
                       int64_t default_time_ms) {
    reader->intake.position = first_position + reader->block_start.offset;
    reader->intake.default_time_ms = default_time_ms;
    reader->counted_to = reader->block.bytes;
    reader->counted_lines = reader->block_start.lines;
    if (reader->block_is_too_long)
        intake_reject(&reader->intake, LOSS_TOO_LONG, reader->block,
                      "the record is longer than %zu MiB",
                      reader->format->record_limit_bytes >> 20);
    else if (reader->block.length > 0)
        reader->format->read(reader->state, reader->block);
    intake_flush(&reader->intake);
}

/* Reads ahead until the file's dates show whether the day or the month comes first. A pipe can be
 * read only once, so there its first block must tell. */
static bool survey_dates(struct file_reader *reader, struct text first_rows, struct error *error) {
    struct time_reader *times = &reader->intake.times;
    struct file_cursor cursor = {reader->header_bytes, reader->header_lines};
    enum file_outcome outcome = FILE_BLOCK;
    reader->is_surveying = true;
    reader->block = first_rows;
    reader->block_start = cursor;
    for (;;) {
        file_reader_parse(reader, 0, TIME_NONE);
        bool is_open = times->ambiguous_dates + times->symmetric_dates > 0 &&
                       times->day_first_dates + times->month_first_dates == 0;
        if (!is_open || !source_can_seek(reader->source) ||
            (outcome = take_block(reader, &cursor, error)) != FILE_BLOCK)
            break;
    }
    reader->is_surveying = false;
    if (times->unit == TIME_UNIT_AUTO && reader->intake.has_foreign_time_column &&
        reader->times_like_days == MAX(reader->surveyed_times, 1))
        return error_set(error, ERROR_INPUT,
                         "%s: its times may be seconds or a spreadsheet's days; pass --time-unit s "
                         "or --time-unit days",
                         source_name(reader->source));
    if (times->day_first_dates != times->month_first_dates) {
        times->order =
            times->day_first_dates > times->month_first_dates ? DATE_ORDER_DMY : DATE_ORDER_MDY;
    } else if (times->ambiguous_dates > 0) {
        *error = reader->ambiguous_date;
        return false;
    }
    return outcome != FILE_FAILED;
}

static bool refuse_foreign_bytes(struct text head, struct error *error) {
    if (text_starts_with(head, "\xff\xfe") || text_starts_with(head, "\xfe\xff"))
        return error_set(error, ERROR_INPUT, "it is UTF-16; pass --encoding utf-16");
    if (text_starts_with(head, "\x1f\x8b") || text_starts_with(head, "\x28\xb5\x2f\xfd") ||
        text_starts_with(head, "PK\x03\x04"))
        return error_set(error, ERROR_INPUT,
                         "it is compressed, or a spreadsheet; unpack it, or save it as CSV");
    return true;
}

static enum file_outcome read_head(struct file_reader *reader, struct file_cursor *cursor,
                                   struct error *error) {
    struct source_view view = {reader->head->str, reader->head->len, true};
    if (!reader->has_rejoined && !source_view(reader->source, 0, BLOCK_BYTES, &view, error))
        return FILE_FAILED;
    struct text head = {view.bytes, view.length};
    bool is_blank = text_trim(text_after(head, byte_order_mark_bytes(head))).length == 0;
    const struct format *named = reader->intake.options->format;
    reader->format = named ? named : format_recognise(head, reader->path, &csv_format);
    if (view.is_last && is_blank) {
        /* Even with no rows CSV has a header, so this is what a failed export leaves. */
        if (reader->format != &csv_format || !source_can_seek(reader->source) ||
            reader->intake.options->columns)
            return FILE_ENDED;
        error_set(error, ERROR_INPUT, "%s: the file is empty; it has not even a header",
                  source_name(reader->source));
        return FILE_FAILED;
    }
    if (!view.is_last && view.length < BLOCK_BYTES) {
        if (is_blank || !(memchr(head.bytes, '\n', head.length) || packed_format.recognise(head)))
            return FILE_WAITING;
        if (!has_waited_enough(reader))
            return FILE_WAITING;
    }
    if (reader->format->is_text) {
        reader->has_bare_returns =
            !memchr(head.bytes, '\n', head.length) && text_count(head, '\r') > 0;
        head = with_line_feeds(reader, view);
        head.length = frame_lines(NULL, head, view.is_last);
    }
    if (!refuse_foreign_bytes((struct text){view.bytes, view.length}, error) ||
        !(reader->state =
              reader->format->open(&reader->intake, head, &reader->header_bytes, error))) {
        if (!view.is_last && view.length < TITLE_BYTES && error->kind == ERROR_INPUT)
            return FILE_WAITING;
        error_prefix(error, "%s", source_name(reader->source));
        return FILE_FAILED;
    }
    if (!reader->has_rejoined) {
        struct text kept = {head.bytes, MIN(head.length, PIPE_HEAD_BYTES)};
        kept.length = reader->format->is_text ? frame_lines(NULL, kept, false) : kept.length;
        buffer_append(reader->head, kept);
    }
    reader->header_lines = text_count((struct text){head.bytes, reader->header_bytes}, '\n');
    if (cursor->date_order)
        reader->intake.times.order = cursor->date_order - 1;
    else if (reader->format->is_text &&
             !survey_dates(reader, text_after(head, reader->header_bytes), error))
        return FILE_FAILED;
    cursor->date_order = reader->intake.times.order + 1;
    return FILE_BLOCK;
}

enum file_outcome file_reader_take(struct file_reader *reader, struct file_cursor *cursor,
                                   struct error *error) {
    enum file_outcome outcome = reader->state ? FILE_BLOCK : read_head(reader, cursor, error);
    return outcome == FILE_BLOCK ? take_block(reader, cursor, error) : outcome;
}
