#include "formats/entry_reader.h"

#include "formats/file_reader.h"
#include "formats/number_scan.h"
#include "io/unpacker.h"

/* Each kind of entry has its own intake, because an intake serves one reader. */
struct lane {
    struct intake intake;
    const struct format *format; /* NULL for entries with fields of their own. */
    void *state;
};

struct entry_reader {
    struct reading reading;
    GPtrArray *lanes;
    struct lane *current;
    GString *copy; /* Readers need padding, a final line feed and alignment. */
    struct line_mark counted;

    GString *layout_key; /* The names that `layout` was made from. */
    GString *next_key, *searched_key;
    bool found_longitude;
    struct layout layout;
    struct value values[LIMIT_FIELDS + 1];
};

/* A payload of one line has no place but its entry. */
static void locate(void *context, struct text record, char *place, size_t room) {
    struct entry_reader *reader = context;
    const struct format *format = reader->current->format;
    *place = '\0';
    if (!format || format->framing == FRAMING_BINARY || record.length + 1 >= reader->copy->len)
        return;
    g_snprintf(place, room, "line %" G_GUINT64_FORMAT,
               line_mark_move(&reader->counted, record.bytes));
}

static struct lane *find_lane(struct entry_reader *reader, const struct format *format) {
    for (guint i = 0; i < reader->lanes->len; i++)
        if (((struct lane *)reader->lanes->pdata[i])->format == format)
            return reader->lanes->pdata[i];
    struct lane *lane = g_new(struct lane, 1);
    *lane = (struct lane){.format = format};
    intake_init(&lane->intake, &reader->reading, (struct locator){reader, locate});
    g_ptr_array_add(reader->lanes, lane);
    return lane;
}

static void free_lane(void *pointer) {
    struct lane *lane = pointer;
    if (lane->state)
        lane->format->close(lane->state);
    intake_destroy(&lane->intake);
    g_free(lane);
}

struct entry_reader *entry_reader_new(const struct reading *reading) {
    struct entry_reader *reader = g_new0(struct entry_reader, 1);
    reader->reading = *reading;
    reader->lanes = g_ptr_array_new_with_free_func(free_lane);
    reader->current = find_lane(reader, &jsonl_format);
    reader->copy = g_string_new(NULL);
    reader->layout_key = g_string_new(NULL);
    reader->next_key = g_string_new(NULL);
    reader->searched_key = g_string_new(NULL);
    return reader;
}

void entry_reader_free(struct entry_reader *reader) {
    g_ptr_array_unref(reader->lanes);
    g_string_free(reader->copy, TRUE);
    g_string_free(reader->layout_key, TRUE);
    g_string_free(reader->next_key, TRUE);
    g_string_free(reader->searched_key, TRUE);
    g_free(reader);
}

void entry_reader_start(struct entry_reader *reader, struct arrival arrival) {
    arrival.position = MAX(arrival.position, entry_reader_position(reader));
    reader->current->intake.arrival = arrival;
}

uint64_t entry_reader_position(const struct entry_reader *reader) {
    return reader->current->intake.arrival.position;
}

void entry_reader_flush(struct entry_reader *reader) {
    intake_flush(&reader->current->intake);
}

static struct lane *switch_lane(struct entry_reader *reader, const struct format *format) {
    if (format != reader->current->format) {
        struct lane *lane = find_lane(reader, format);
        entry_reader_flush(reader);
        lane->intake.arrival = reader->current->intake.arrival;
        reader->current = lane;
    }
    reader->counted = (struct line_mark){reader->copy->str};
    return reader->current;
}

/* For what has a header, or must be unpacked or converted. Fails if none of it can be read. */
static bool read_as_file(struct entry_reader *reader, struct text payload, struct error *error) {
    struct source *source = source_of_bytes(payload, reader->reading.options->encoding, error);
    if (!source)
        return false;
    struct file_reader *file = file_reader_new(source, FILE_STORED, &reader->reading);
    struct file_cursor cursor = {0};
    enum file_outcome outcome;
    entry_reader_flush(reader);
    while ((outcome = file_reader_take(file, &cursor, error)) == FILE_BLOCK &&
           cursor.offset <= MAX(payload.length + 1, LIMIT_MESSAGE_BYTES) &&
           !file_reader_is_hopeless(file, payload.length))
        file_reader_parse(file, &reader->current->intake.arrival);
    bool is_hopeless = file_reader_is_hopeless(file, payload.length);
    file_reader_free(file);
    /* A few kilobytes can unpack to millions of them, which would hold up the feed for minutes. */
    if (outcome == FILE_BLOCK && is_hopeless)
        intake_reject(&reader->current->intake, LOSS_MALFORMED, buffer_text(reader->copy),
                      "too many of its records are bad; the rest is not read");
    else if (outcome == FILE_BLOCK)
        intake_reject(&reader->current->intake, LOSS_TOO_LONG, buffer_text(reader->copy),
                      "it unpacks to over 64 MiB; the rest is not read");
    return outcome != FILE_FAILED;
}

static void read_in_lane(struct entry_reader *reader, const struct format *format) {
    struct lane *lane = switch_lane(reader, format);
    size_t header_bytes = 0;
    struct error error;
    if (format->framing != FRAMING_BINARY && reader->copy->str[reader->copy->len - 1] != '\n')
        g_string_append_c(reader->copy, '\n');
    struct text bytes = buffer_text(reader->copy);
    if (!lane->state &&
        !(lane->state = format->open(&lane->intake, bytes, &header_bytes, &error))) {
        intake_reject(&lane->intake, LOSS_MALFORMED, bytes, "%s", error.message);
        return;
    }
    if (format->framing == FRAMING_DOCUMENT)
        format->frame(lane->state, bytes, true);
    format->read(lane->state, text_after(bytes, header_bytes));
    if (format->finish)
        format->finish(lane->state, text_after(bytes, bytes.length - 1));
}

/* Most entries are one flat JSON object, which needs no closer look. One that ends in null
 * may be an empty list of states. */
static bool is_flat_object(struct text payload) {
    return text_starts_with(payload, "{\"") && text_end(payload)[-1] == '}' &&
           text_end(payload)[-2] != 'l' && !memchr(payload.bytes, '[', payload.length) &&
           !memchr(payload.bytes, '\n', payload.length);
}

static bool may_be_table(struct text content) {
    return memchr(content.bytes, '\n', content.length) ||
           (content.length > 0 && *content.bytes != '[' && strpbrk(content.bytes, ",;\t"));
}

void entry_reader_payload(struct entry_reader *reader, struct text payload) {
    const struct read_options *options = reader->reading.options;
    char *copy =
        buffer_reserve(g_string_truncate(reader->copy, 0), payload.length + SOURCE_PADDING);
    buffer_commit(reader->copy, mempcpy(copy, payload.bytes, payload.length));
    payload.bytes = copy;
    const struct format *format =
        packed_format.recognise(payload) ? &packed_format
        : !options->format && is_flat_object(payload)
            ? &jsonl_format
            : format_choose(options, payload, NULL, options->columns ? &csv_format : NULL);
    struct error error = {ERROR_INPUT, "the entry is empty"};
    struct text content = text_trim(payload);
    bool is_file = unpacker_fits(payload, false) ||
                   (options->encoding && format != &packed_format) ||
                   (format ? format == &csv_format && !options->columns : may_be_table(content));
    if (payload.length > 0 && (content.length > 0 || format == &text_format) && !is_file)
        read_in_lane(reader, format ? format : &jsonl_format);
    else if (content.length == 0 || !read_as_file(reader, payload, &error))
        intake_reject(&reader->current->intake, LOSS_MALFORMED, buffer_text(reader->copy), "%s",
                      error.message);
}

static void make_key(struct entry_reader *reader, const struct text *texts, size_t count) {
    g_string_truncate(reader->next_key, 0);
    for (const struct text *name = texts; name < texts + 2 * count; name += 2) {
        buffer_append(reader->next_key,
                      (struct text){(const char *)&name->length, sizeof name->length});
        buffer_append(reader->next_key, *name);
    }
}

static bool lay_out_fields(struct entry_reader *reader, const struct text *texts, size_t count) {
    struct intake *intake = &reader->current->intake;
    struct field_name *names[LIMIT_FIELDS];
    intake_forget_names(intake, count);
    g_string_truncate(reader->layout_key, 0);
    reader->layout.loss = LOSS_MALFORMED;
    for (size_t i = 0; i < count; i++)
        if (!(names[i] = intake_name(intake, texts[2 * i])))
            return error_set(&reader->layout.problem, ERROR_INPUT,
                             "the name of field %zu is longer than %d bytes or holds a NUL", i + 1,
                             LIMIT_FIELD_NAME_BYTES);
    if (!intake_layout(intake, names, count, LAYOUT_UNTYPED, &reader->layout))
        return false;
    buffer_append(reader->layout_key, buffer_text(reader->next_key));
    return true;
}

static void read_own_fields(struct entry_reader *reader, const struct text *texts, size_t count) {
    struct intake *intake = &switch_lane(reader, NULL)->intake;
    size_t bytes = READER_PADDING;
    for (size_t i = 0; i < 2 * count; i++)
        bytes += texts[i].length + 1;
    /* The copy reads "name=value name=value". */
    char *at = buffer_reserve(g_string_truncate(reader->copy, 0), bytes);
    make_key(reader, texts, count);
    for (size_t i = 0; i < MIN(count, LIMIT_FIELDS); i++) {
        struct text name = texts[2 * i], value = texts[2 * i + 1];

        at = stpcpy(mempcpy(at, name.bytes, name.length), "=");
        reader->values[i].text = (struct text){at, value.length};
        at = stpcpy(mempcpy(at, value.bytes, value.length), " ");
    }
    buffer_commit(reader->copy, at);

    struct text record = buffer_text(reader->copy);
    if (count > LIMIT_FIELDS) {
        intake_reject(intake, LOSS_TOO_MANY_FIELDS, record, "more than %d fields", LIMIT_FIELDS);
    } else if (!text_is_utf8(record)) {
        intake_reject(intake, LOSS_NOT_UTF8, record, "the text is not UTF-8");
    } else if (!g_string_equal(reader->layout_key, reader->next_key) &&
               !lay_out_fields(reader, texts, count)) {
        intake_reject(intake, reader->layout.loss, record, "%s", reader->layout.problem.message);
    } else {
        for (size_t i = 0; i < count; i++)
            value_from_untyped(reader->values[i].text, '.', &reader->values[i]);
        intake_record(intake, &reader->layout, reader->values, record);
    }
}

/* Entries of one producer have the same names, so the last answer usually stands. */
static bool has_longitude(struct entry_reader *reader, const struct text *texts, size_t count) {
    make_key(reader, texts, count);
    if (g_string_equal(reader->searched_key, reader->next_key))
        return reader->found_longitude;
    buffer_append(g_string_truncate(reader->searched_key, 0), buffer_text(reader->next_key));
    reader->found_longitude = false;
    for (size_t i = 0; i < count; i++) {
        g_autofree char *name = g_strndup(texts[2 * i].bytes, texts[2 * i].length);
        reader->found_longitude |= role_claim_of(name, reader->reading.options).role == ROLE_LON;
    }
    return reader->found_longitude;
}

void entry_reader_fields(struct entry_reader *reader, const struct text *texts, size_t count) {
    size_t payloads = 0;
    for (size_t i = 0; i < count; i++)
        payloads += text_equal(texts[2 * i], text_of("data"));
    if (payloads == 0 || (payloads < count && has_longitude(reader, texts, count))) {
        read_own_fields(reader, texts, count);
        return;
    }
    for (size_t i = 0; i < count; i++)
        if (text_equal(texts[2 * i], text_of("data")))
            entry_reader_payload(reader, texts[2 * i + 1]);
}
