#include "formats/file_reader.h"

#include "formats/date_scout.h"
#include "formats/date_survey.h"

#include <inttypes.h>

enum {
    BLOCK_BYTES = 256 << 10, /* Stays in the processor's cache between reading and parsing. */
    PATIENCE_MS = 100,       /* For what may follow a slow pipe's first line, or an open quote. */
    TITLE_BYTES = 2048,      /* How much may come through a pipe before its header. */
    HOPELESS_REJECTIONS = 10000,
    SEARCHED_BYTES_PER_MS = 32 << 10, /* A few hundredths of what framing can do. */
};

enum block_kind {
    BLOCK_RECORDS,
    BLOCK_TOO_LONG,
    BLOCK_END, /* With whatever was left when the source broke off. */
};

struct file_reader {
    struct source *source;
    struct intake intake;
    const struct format *format;
    void *state;              /* The format's; NULL until the head has been read. */
    struct date_scout *scout; /* While the order of a slow pipe's dates is open. */
    size_t header_bytes, header_lines;
    bool has_bare_returns; /* Lines end with CR alone, as in Excel's "Macintosh" CSV. */
    enum file_nature nature;
    int64_t patience_ends_ms; /* Zero unless it is waiting for a slow pipe to say more. */
    /* The start of a large record that comes slowly. Its end is not sought after every packet. */
    size_t searched_bytes;
    int64_t search_due_ms;
    GString *head;
    bool has_rejoined, has_taken, has_told_of_wait;

    struct text block;
    enum block_kind block_kind;
    struct file_cursor block_start;
    struct line_mark counted; /* Lines are counted only as far as rejections need. */
};

static bool is_text(const struct file_reader *reader) {
    return reader->format->framing != FRAMING_BINARY;
}

static bool needs_start(const struct file_reader *reader) {
    return reader->format->framing == FRAMING_DOCUMENT || reader->format->builds_up ||
           (source_can_rewind(reader->source) &&
            local_time_looks_back(&reader->intake.times.local));
}

static void locate(void *context, struct text record, char *place, size_t room) {
    struct file_reader *reader = context;
    if (is_text(reader))
        g_snprintf(place, room, "line %" PRIu64, line_mark_move(&reader->counted, record.bytes));
    else
        g_snprintf(place, room, "byte %" PRIu64,
                   reader->block_start.offset + (uint64_t)(record.bytes - reader->block.bytes));
}

struct file_reader *file_reader_new(struct source *source, enum file_nature nature,
                                    const struct reading *reading) {
    struct file_reader *reader = g_new(struct file_reader, 1);
    *reader = (struct file_reader){.source = source, .nature = nature, .head = g_string_new(NULL)};
    intake_init(&reader->intake, reading, (struct locator){reader, locate});
    return reader;
}

void file_reader_free(struct file_reader *reader) {
    if (!reader)
        return;
    if (reader->state)
        reader->format->close(reader->state);
    date_scout_free(reader->scout);
    intake_destroy(&reader->intake);
    source_close(reader->source);
    g_string_free(reader->head, TRUE);
    g_free(reader);
}

const struct source *file_reader_source(const struct file_reader *reader) {
    return reader->source;
}

const struct format *file_reader_format(const struct file_reader *reader) {
    return reader->format;
}

struct text file_reader_head(const struct file_reader *reader) {
    return buffer_text(reader->head);
}

void file_reader_rejoin(struct file_reader *reader, struct text head) {
    buffer_append(reader->head, head);
    memset(buffer_reserve(reader->head, SOURCE_PADDING), 0, SOURCE_PADDING);
    reader->has_rejoined = true;
}

bool file_reader_can_share(const struct file_reader *reader) {
    return source_can_seek(reader->source) && !reader->format->recalls && !needs_start(reader);
}

bool file_reader_is_hopeless(const struct file_reader *reader, size_t packed_bytes) {
    return reader->intake.rejections >= HOPELESS_REJECTIONS &&
           (!reader->intake.has_emitted || reader->intake.rejections > packed_bytes);
}

void file_reader_forget(struct file_reader *reader, uint64_t offset) {
    if (reader->state && source_can_seek(reader->source) && !needs_start(reader))
        source_forget(reader->source, BLOCK_BYTES, offset);
}

uint64_t file_reader_block_offset(const struct file_reader *reader) {
    return reader->block_start.offset;
}

int64_t file_reader_timeout_ms(const struct file_reader *reader) {
    bool owes_search =
        reader->searched_bytes > 0 && source_held_bytes(reader->source) > reader->searched_bytes;
    return reader->patience_ends_ms || owes_search ? PATIENCE_MS / 4 : -1;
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

/* A view's bytes with every whole line, the last too, ended by a line feed. */
static struct text with_line_feeds(const struct file_reader *reader, struct source_view view) {
    view.is_cut |= reader->nature == FILE_ENDLESS && reader->format->hides_cuts;
    for (size_t i = 0; reader->has_bare_returns && i < view.length; i++)
        view.bytes[i] = (char)(view.bytes[i] == '\r' ? '\n' : view.bytes[i]);
    if (is_text(reader) && view.is_last && !view.is_cut && view.length > 0 &&
        view.bytes[view.length - 1] != '\n')
        view.bytes[view.length++] = '\n';
    return (struct text){view.bytes, view.length};
}

/* How much of the bytes belongs to the record that is being skipped. */
static size_t skip_long_record(const struct file_reader *reader, struct text bytes,
                               struct file_cursor *cursor) {
    const char *line_end = memchr(bytes.bytes, '\n', bytes.length);
    size_t next = !is_text(reader) ? reader->format->find_record(bytes)
                  : line_end       ? (size_t)(line_end + 1 - bytes.bytes)
                                   : bytes.length;
    if (is_text(reader) ? line_end != NULL : next < bytes.length)
        cursor->state = CURSOR_AT_RECORD;
    return next;
}

/* Chooses the block at the start of a view. Returns how many bytes that uses up. */
static size_t cut_block(struct file_reader *reader, struct source_view view, bool is_full,
                        struct file_cursor *cursor) {
    const struct format *format = reader->format;
    struct text bytes = with_line_feeds(reader, view);
    size_t taken = 0;
    reader->block_start = *cursor;
    reader->block = (struct text){bytes.bytes, 0};
    reader->block_kind = BLOCK_RECORDS;
    if (bytes.length > 0 && cursor->state == CURSOR_IN_LONG_RECORD)
        return skip_long_record(reader, bytes, cursor);
    if (bytes.length > 0 &&
        (taken = format->frame(reader->state, bytes, view.is_last && !view.is_cut)) > 0)
        return reader->block.length = taken;
    if (bytes.length > format->record_limit_bytes) {
        taken = format->record_limit_bytes;
        reader->block_kind = BLOCK_TOO_LONG;
        cursor->state = CURSOR_IN_LONG_RECORD;
    } else if (view.is_last) {
        taken = bytes.length;
        reader->block_kind = BLOCK_END;
        cursor->state = CURSOR_PAST_END;
    } else if (!is_full && reader->nature != FILE_STORED && format->framing == FRAMING_LINES) {
        taken = frame_lines(NULL, bytes, false);
        taken = taken > 0 && has_waited_enough(reader) ? taken : 0;
    }
    return reader->block.length = taken;
}

/* Says why it waits, since a slow feed could take minutes to send what is needed. */
static void tell_of_wait(struct file_reader *reader, const struct error *error) {
    if (!reader->has_told_of_wait)
        log_line("%s: nothing can be read so far: %s", source_name(reader->source), error->message);
    reader->has_told_of_wait = true;
}

/* Whether the pipe's first block may still grow beyond this view of it. */
static bool may_grow(struct source_view view, uint64_t offset) {
    return !view.is_last && offset + view.length < BLOCK_BYTES;
}

/* FILE_BLOCK if the dates of the view at the cursor can be read. */
static enum file_outcome scout_dates(struct file_reader *reader, struct source_view view,
                                     struct file_cursor *cursor, struct error *error) {
    struct scouted ahead = {with_line_feeds(reader, view), cursor->offset,
                            view.is_last && !view.is_cut, may_grow(view, cursor->offset)};
    reader->counted = (struct line_mark){view.bytes, cursor->lines};
    enum scouting scouting =
        date_scout_look(reader->scout, ahead, &reader->intake.times.order, error);
    if (scouting == SCOUTING_STUCK) {
        tell_of_wait(reader, error);
        reader->patience_ends_ms = 0;
        return FILE_WAITING;
    }
    if (scouting != SCOUTING_CLEAR)
        g_clear_pointer(&reader->scout, date_scout_free);
    if (scouting == SCOUTING_DONE)
        cursor->date_order = reader->intake.times.order + 1;
    return scouting == SCOUTING_FAILED ? FILE_FAILED : FILE_BLOCK;
}

static enum file_outcome take_block(struct file_reader *reader, struct file_cursor *cursor,
                                    struct error *error) {
    if (cursor->state == CURSOR_PAST_END)
        return FILE_ENDED;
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
        enum file_outcome scouted = reader->scout && cursor->state == CURSOR_AT_RECORD
                                        ? scout_dates(reader, view, cursor, error)
                                        : FILE_BLOCK;
        if (scouted != FILE_BLOCK)
            return scouted;
        bool is_full = view.length == wanted;
        if (is_full && wanted <= reader->searched_bytes)
            continue;
        if (!is_full && !view.is_last && reader->searched_bytes > 0 &&
            clock_steady_ms() < reader->search_due_ms)
            return FILE_WAITING;
        size_t taken = cut_block(reader, view, is_full, cursor);
        if (taken == 0 && cursor->state != CURSOR_PAST_END &&
            reader->block_start.state == cursor->state) {
            if (is_full)
                continue;
            reader->searched_bytes = view.length > BLOCK_BYTES ? view.length : 0;
            reader->search_due_ms =
                clock_steady_ms() + (int64_t)(view.length / SEARCHED_BYTES_PER_MS);
            return FILE_WAITING;
        }
        reader->searched_bytes = 0;
        cursor->offset += taken;
        reader->patience_ends_ms = 0;
        if (is_text(reader))
            cursor->lines += text_count((struct text){view.bytes, taken}, '\n');
        return FILE_BLOCK;
    }
}

static void parse_end(struct file_reader *reader) {
    const char *damage = source_damage(reader->source);
    if ((damage || reader->block.length > 0) && reader->format->salvage)
        reader->format->salvage(reader->state, reader->block);
    if (damage)
        intake_reject(&reader->intake, LOSS_MALFORMED, reader->block,
                      "the compressed data is damaged (%s), so nothing after this is read", damage);
    else if (reader->block.length > 0)
        intake_reject(&reader->intake, LOSS_MALFORMED, reader->block,
                      "the connection broke in the middle of this record");
    else if (reader->format->finish)
        reader->format->finish(reader->state, reader->block);
}

void file_reader_parse(struct file_reader *reader, struct arrival *arrival) {
    reader->intake.arrival = *arrival;
    reader->counted = (struct line_mark){reader->block.bytes, reader->block_start.lines};
    if (reader->block_kind == BLOCK_END)
        parse_end(reader);
    else if (reader->block_kind == BLOCK_TOO_LONG)
        intake_reject(&reader->intake, LOSS_TOO_LONG, reader->block,
                      "the record is longer than %zu MiB",
                      reader->format->record_limit_bytes >> 20);
    else if (reader->block.length > 0)
        reader->format->read(reader->state, reader->block);
    intake_flush(&reader->intake);
    *arrival = reader->intake.arrival;
}

static void parse_unseen(struct file_reader *reader) {
    file_reader_parse(reader, &(struct arrival){.time_ms = TIME_NONE});
}

/* Reads ahead until the file's dates show whether the day or the month comes first. A pipe can be
 * read only once, so there its first block must tell. */
static bool survey_dates(struct file_reader *reader, struct text head, bool is_all,
                         struct error *error) {
    struct date_survey survey;
    struct file_cursor cursor = reader->block_start =
        (struct file_cursor){reader->header_bytes, reader->header_lines};
    /* A copy, because reading on replaces the view. */
    g_autoptr(GString) kept = g_string_new_len(head.bytes, (gssize)head.length);
    memset(buffer_reserve(kept, SOURCE_PADDING), 0, SOURCE_PADDING);
    date_survey_start(&survey, &reader->intake);
    reader->block = text_after(buffer_text(kept), reader->header_bytes);
    reader->block.length = reader->format->frame(reader->state, reader->block, is_all);
    cursor.offset += reader->block.length;
    cursor.lines += text_count(reader->block, '\n');
    enum file_outcome outcome = FILE_BLOCK;
    do
        parse_unseen(reader);
    while (date_survey_is_open(&survey) && source_can_rewind(reader->source) &&
           (outcome = take_block(reader, &cursor, error)) == FILE_BLOCK);
    struct error unsettled;
    if (!date_survey_finish(&survey, outcome == FILE_FAILED ? &unsettled : error) ||
        outcome == FILE_FAILED)
        return false;
    reader->format->close(reader->state);
    reader->intake.rejections = 0;
    reader->intake.has_emitted = false;
    local_time_forget(&reader->intake.times.local);
    return (reader->state = reader->format->open(&reader->intake, buffer_text(kept),
                                                 &reader->header_bytes, error)) != NULL;
}

/* Settles the order of dates now if the first block is whole, and else has it scouted as it comes.
 * A document that is resumed has no way to wait. */
static bool settle_dates(struct file_reader *reader, struct text head, struct source_view view,
                         struct file_cursor *cursor, struct error *error) {
    if (cursor->date_order) {
        reader->intake.times.order = cursor->date_order - 1;
        return true;
    }
    if (is_text(reader) && (may_grow(view, 0) || reader->has_rejoined) &&
        (cursor->offset == 0 || !needs_start(reader)))
        return (reader->scout = date_scout_new(reader->format, &reader->intake, head, error)) !=
               NULL;
    if (is_text(reader) && !survey_dates(reader, head, view.is_last && !view.is_cut, error))
        return false;
    cursor->date_order = reader->intake.times.order + 1;
    return true;
}

/* After a crash, a document's reader must pass through all that came before the cursor. A file
 * is always cut into the same blocks, so one of them ends there. */
static bool catch_up(struct file_reader *reader, uint64_t offset, struct error *error) {
    struct date_survey silence;
    struct file_cursor cursor = {0};
    struct error ignored;
    enum file_outcome outcome = FILE_BLOCK;
    enum date_order order = reader->intake.times.order;
    date_survey_start(&silence, &reader->intake);
    while (cursor.offset < offset && (outcome = take_block(reader, &cursor, error)) == FILE_BLOCK)
        parse_unseen(reader);
    date_survey_finish(&silence, &ignored);
    reader->intake.times.order = order;
    return outcome != FILE_FAILED;
}

static bool refuse_foreign_bytes(const struct format *format, struct text head,
                                 struct error *error) {
    if (text_starts_with(head, "\xff\xfe") || text_starts_with(head, "\xfe\xff"))
        return error_set(error, ERROR_INPUT, "it is UTF-16; pass --encoding utf-16");
    if (text_starts_with(head, "PK\x03\x04") || text_starts_with(head, "BZh9") ||
        text_starts_with(head, "\xfd"
                               "7zXZ"))
        return error_set(error, ERROR_INPUT,
                         "it is a spreadsheet, or compressed other than by gzip or zstd; unpack "
                         "it, or save it as CSV");
    if (format != &text_format && head.length > 2 &&
        (head.bytes[0] == '\x1a' || (head.bytes[0] == '*' && g_ascii_isxdigit(head.bytes[1]) &&
                                     memmem(head.bytes, MIN(head.length, 32), ";", 1))))
        return error_set(
            error, ERROR_INPUT,
            "it is raw Mode S; read the receiver's SBS port instead, which is usually 30003");
    return true;
}

/* What follows such a line tells a document from JSON lines whose first is broken. */
static bool is_one_open_line(struct source_view view) {
    struct text lines = {view.bytes,
                         frame_lines(NULL, (struct text){view.bytes, view.length}, false)};
    lines = text_trim(text_after(lines, byte_order_mark_bytes(lines)));
    return text_starts_with(lines, "{") && text_end(lines)[-1] != '}' &&
           text_count(lines, '\n') == 0;
}

/* Whether a pipe has said enough to tell its format, or is likely to say no more for now. */
static bool has_enough_head(struct file_reader *reader, struct source_view view, bool is_blank) {
    if (view.is_last || view.length == BLOCK_BYTES)
        return true;
    return !is_blank && !(reader->format == &jsonl_format && is_one_open_line(view)) &&
           (reader->format->framing != FRAMING_LINES || memchr(view.bytes, '\n', view.length)) &&
           has_waited_enough(reader);
}

static enum file_outcome open_format(struct file_reader *reader, struct source_view view,
                                     struct text *head, struct error *error) {
    if (is_text(reader)) {
        reader->has_bare_returns =
            !memchr(head->bytes, '\n', head->length) && text_count(*head, '\r') > 0;
        *head = with_line_feeds(reader, view);
    }
    if (reader->format->framing == FRAMING_LINES)
        head->length = frame_lines(NULL, *head, view.is_last);
    if (!refuse_foreign_bytes(reader->format, (struct text){view.bytes, view.length}, error))
        return FILE_FAILED;
    if ((reader->state =
             reader->format->open(&reader->intake, *head, &reader->header_bytes, error)))
        return FILE_BLOCK;
    if (head->length == 0 && view.length == BLOCK_BYTES && error->kind == ERROR_INPUT)
        error_set(error, ERROR_INPUT, "line 1: a header may not be longer than %d KiB",
                  BLOCK_BYTES >> 10);
    if (view.is_cut && source_damage(reader->source))
        error_set(error, ERROR_INPUT, "the compressed data is damaged (%s)",
                  source_damage(reader->source));
    if (view.is_last || view.length >= TITLE_BYTES || error->kind != ERROR_INPUT)
        return FILE_FAILED;
    if (reader->nature != FILE_STORED)
        tell_of_wait(reader, error);
    return FILE_WAITING;
}

enum file_outcome file_reader_start(struct file_reader *reader, struct file_cursor *cursor,
                                    struct error *error) {
    if (reader->state)
        return FILE_BLOCK;
    struct source_view view = {reader->head->str, reader->head->len, true};
    if (!reader->has_rejoined && !source_view(reader->source, 0, BLOCK_BYTES, &view, error))
        return FILE_FAILED;
    struct text head = {view.bytes, view.length};
    bool is_blank = text_trim(text_after(head, byte_order_mark_bytes(head))).length == 0;
    const struct read_options *options = reader->intake.reading.options;
    reader->format = format_choose(options, head, source_name(reader->source), &csv_format);
    if (reader->format == &wkt_format && options->columns && !options->format)
        reader->format = &csv_format;
    /* A document's reader takes lines too, and much longer ones. */
    if (reader->format == &jsonl_format && reader->intake.reading.wants_features)
        reader->format = &json_format;
    if (view.is_last && is_blank && !source_damage(reader->source)) {
        /* Even with no rows CSV has a header, so this is what a failed export leaves. */
        if (reader->format != &csv_format || !source_can_rewind(reader->source) || options->columns)
            return FILE_ENDED;
        error_set(error, ERROR_INPUT, "the file is empty; it has not even a header");
        return FILE_FAILED;
    }
    enum file_outcome outcome = has_enough_head(reader, view, is_blank)
                                    ? open_format(reader, view, &head, error)
                                    : FILE_WAITING;
    if (outcome != FILE_BLOCK)
        return outcome;
    if (!reader->has_rejoined) {
        struct text kept = {head.bytes, MIN(head.length, PIPE_HEAD_BYTES)};
        kept.length =
            reader->format->framing == FRAMING_LINES ? frame_lines(NULL, kept, false) : kept.length;
        buffer_append(g_string_truncate(reader->head, 0), kept);
    }
    /* A table's first rows show how it spells numbers. */
    if (is_text(reader) && may_grow(view, 0) &&
        text_trim(text_after(head, reader->header_bytes)).length == 0) {
        g_clear_pointer(&reader->state, reader->format->close);
        return FILE_WAITING;
    }
    reader->header_lines = text_count((struct text){head.bytes, reader->header_bytes}, '\n');
    return settle_dates(reader, head, view, cursor, error) ? FILE_BLOCK : FILE_FAILED;
}

enum file_outcome file_reader_take(struct file_reader *reader, struct file_cursor *cursor,
                                   struct error *error) {
    enum file_outcome outcome = file_reader_start(reader, cursor, error);
    if (outcome != FILE_BLOCK)
        return outcome;
    bool is_behind = !reader->has_taken && cursor->offset > 0 && needs_start(reader);
    reader->has_taken = true;
    return !is_behind || catch_up(reader, cursor->offset, error) ? take_block(reader, cursor, error)
                                                                 : FILE_FAILED;
}
