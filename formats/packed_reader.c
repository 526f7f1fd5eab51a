/* Packed batches from outside: a file of them, or a queue entry. */
#include "core/named_column.h"
#include "formats/format.h"
#include "formats/number_scan.h"
#include "formats/packed.h"

struct packed_reader {
    struct intake *intake;
    struct packed_view view;
    struct named_column cores[ROLE_END];
    struct layout layout;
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

static bool open_batch(struct packed_reader *reader, struct text record, struct error *error) {
    struct packed_view *view = &reader->view;
    if ((uintptr_t)record.bytes % 8 != 0)
        return error_set(error, ERROR_INPUT, "packed batch follows damage in the same entry");
    if (!packed_open(view, record, error))
        return false;
    if (!intake_is_plain(reader->intake) && (~view->batch.parts & (PART_POINT | PART_TRACK)))
        return error_set(error, ERROR_INPUT, "packed batch holds no reports; see --plain");
    /* Rows with no columns take no room, so a header alone could claim billions. */
    if (view->batch.count > MAX(record.length, BATCH_ROWS))
        return error_set(error, ERROR_INPUT, "packed batch has too many empty records");
    return packed_check_values(&view->batch, error);
}

/* A record at a time, since the id and the time may be ordinary fields, and the position must
 * become two. */
static void read_plain(struct packed_reader *reader, struct text record) {
    struct intake *intake = reader->intake;
    const struct batch *batch = &reader->view.batch;
    struct column columns[LAYOUT_MEMBERS];
    struct field_name *names[LAYOUT_MEMBERS];
    struct value values[LAYOUT_MEMBERS + 1];
    size_t count = 0;
    if (batch->field_count > LIMIT_FIELDS) {
        intake_reject(intake, LOSS_TOO_MANY_FIELDS, record, "more than %d fields", LIMIT_FIELDS);
        return;
    }
    for (enum role role = 0; role < ROLE_END; role++)
        if (batch->parts & role_part(role)) {
            columns[count] = *named_column_read(&reader->cores[role], batch, role_own_names[role]);
            columns[count++].name = role_own_names[role];
        }
    for (size_t i = 0; i < batch->field_count; i++)
        columns[count++] = batch->fields[i];
    for (size_t i = 0; i < count; i++)
        names[i] = intake_name(intake, text_of(columns[i].name));
    if (!intake_layout(intake, names, count, LAYOUT_TYPED, &reader->layout)) {
        intake_reject(intake, reader->layout.loss, record, "%s", reader->layout.problem.message);
        return;
    }
    size_t id = reader->layout.role_members[ROLE_ID];
    for (size_t row = 0; row < batch->count; row++) {
        char id_room[DECIMAL_TEXT_BYTES] = "", time_room[TIME_TEXT_BYTES];
        for (size_t i = 0; i < count; i++) {
            values[i] = column_value(batch, &columns[i], row);
            if (i < count - batch->field_count)
                values[i] = value_trim_zeros(values[i]);
            if (values[i].tag == VALUE_INSTANT && i != reader->layout.role_members[ROLE_TIME])
                values[i] =
                    value_text(text_between(time_room, time_write(time_room, values[i].number)));
            if (i == id && value_is_decimal(&values[i]))
                values[i].text = value_spell_decimal(&values[i], id_room);
        }
        intake_record(intake, &reader->layout, values, (struct text){record.bytes, 0});
    }
}

static void read_packed(void *state, struct text block) {
    struct packed_reader *reader = state;
    while (block.length > 0) {
        struct text record = {block.bytes, record_bytes(block, true)};
        struct error error;
        if (packed_claimed_size(record) > LIMIT_PACKED_BYTES) {
            intake_reject(reader->intake, LOSS_TOO_LONG, record, "packed batch is over 64 MiB");
        } else if (!open_batch(reader, record, &error)) {
            intake_reject(reader->intake, LOSS_MALFORMED, record, "%s", error.message);
        } else {
            intake_forget_names(reader->intake, reader->view.batch.field_count);
            if (intake_is_plain(reader->intake))
                read_plain(reader, record);
            else
                intake_batch(reader->intake, &reader->view.batch, record);
        }
        block = text_after(block, record.length);
    }
}

static void close_packed(void *state) {
    struct packed_reader *reader = state;
    packed_view_destroy(&reader->view);
    for (enum role role = 0; role < ROLE_END; role++)
        named_column_destroy(&reader->cores[role]);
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
