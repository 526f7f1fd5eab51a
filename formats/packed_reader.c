/* Packed batches from outside: a file of them, or a queue entry. */
#include "formats/format.h"
#include "formats/packed.h"

struct packed_reader {
    struct intake *intake;
    struct packed_view view;
};

static void *open_packed(struct intake *intake, struct text head, size_t *header_bytes,
                         struct error *error) {
    (void)head, (void)error;
    struct packed_reader *reader = g_new0(struct packed_reader, 1);
    reader->intake = intake;
    *header_bytes = 0;
    return reader;
}

/* Where the first batch after the start begins, or `limit` if none does before that. */
static size_t next_batch_at(struct text bytes, size_t limit) {
    size_t next = 1 + packed_find_magic(text_after(bytes, 1));
    return MIN(next, limit);
}

/* The length of the batch at the start; or of the damage there, up to the next batch. Zero if more
 * bytes are needed to tell. */
static size_t record_bytes(struct text bytes, bool is_last) {
    size_t claimed = packed_claimed_size(bytes);
    if (claimed > 0 && claimed <= bytes.length) {
        /* One that was cut short claims the start of the next as its own. */
        struct text after = text_after(bytes, claimed);
        return after.length < 4 || packed_has_magic(after) ? claimed
                                                           : next_batch_at(bytes, claimed);
    }
    bool is_damaged = claimed == 0 || claimed > LIMIT_PACKED_BYTES;
    if (!is_last && (!is_damaged || bytes.length < PACKED_HEADER_BYTES))
        return 0;
    /* Damage is one record, however long, so it waits for the next batch or the limit. */
    size_t next = next_batch_at(bytes, bytes.length);
    return next < bytes.length || is_last ? next : 0;
}

/* The block ends after damage of an odd length, so that the next batch starts an aligned one. */
static size_t frame_packed(void *reader, struct text bytes, bool is_last) {
    (void)reader;
    size_t whole = 0;
    for (size_t next = 1; next > 0 && whole < bytes.length && whole % 8 == 0; whole += next)
        next = record_bytes(text_after(bytes, whole), is_last);
    return whole;
}

static bool open_reports(struct packed_view *view, struct text record, struct error *error) {
    if ((uintptr_t)record.bytes % 8 != 0)
        return error_set(error, ERROR_INPUT, "packed batch follows damage in the same entry");
    if (!packed_open(view, record, error))
        return false;
    if (!(view->batch.parts & PART_POINT) || !(view->batch.parts & PART_TRACK))
        return error_set(error, ERROR_INPUT, "packed batch holds no reports");
    return packed_check_values(&view->batch, error);
}

static void read_packed(void *state, struct text block) {
    struct packed_reader *reader = state;
    while (block.length > 0) {
        struct text record = {block.bytes, record_bytes(block, true)};
        struct error error;
        if (packed_claimed_size(record) > LIMIT_PACKED_BYTES) {
            intake_reject(reader->intake, LOSS_TOO_LONG, record, "packed batch is over 64 MiB");
        } else if (!open_reports(&reader->view, record, &error)) {
            intake_reject(reader->intake, LOSS_MALFORMED, record, "%s", error.message);
        } else {
            intake_forget_names(reader->intake, reader->view.batch.field_count);
            intake_batch(reader->intake, &reader->view.batch, record);
        }
        block = text_after(block, record.length);
    }
}

static void close_packed(void *state) {
    struct packed_reader *reader = state;
    packed_view_destroy(&reader->view);
    g_free(reader);
}

const struct format packed_format = {
    .name = "packed",
    .extensions = (const char *[]){"packed", NULL},
    .framing = FRAMING_BINARY,
    .record_limit_bytes = LIMIT_PACKED_BYTES,
    .recognise = packed_has_magic,
    .open = open_packed,
    .frame = frame_packed,
    .read = read_packed,
    .find_record = packed_find_magic,
    .close = close_packed,
};
