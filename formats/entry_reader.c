#include "formats/entry_reader.h"

#include "formats/number_scan.h"

/* Each kind of entry has its own intake, because an intake serves one reader. */
struct lane {
    struct intake intake;
    const struct format *format;
    void *state;
};

enum {
    LANE_TEXT,
    LANE_PACKED,
    LANE_FIELDS,
    LANE_COUNT
};

struct entry_reader {
    struct lane lanes[LANE_COUNT], *current;
    GString *copy; /* Readers need padding, a final line feed and alignment. */
    size_t counted_bytes, counted_lines;

    GString *layout_key; /* The names that `layout` was made from. */
    GString *next_key, *searched_key;
    bool found_longitude;
    struct layout layout;
    struct value values[LIMIT_FIELDS + 1];
};

struct entry_reader *entry_reader_new(const struct read_options *options, unsigned parts,
                                      uint8_t source, struct intake_output output) {
    struct entry_reader *reader = g_new0(struct entry_reader, 1);
    for (int i = 0; i < LANE_COUNT; i++)
        intake_init(&reader->lanes[i].intake, options, parts, source, output);
    reader->lanes[LANE_TEXT].format = options->format ? options->format : &jsonl_format;
    reader->lanes[LANE_PACKED].format = &packed_format;
    reader->current = &reader->lanes[LANE_TEXT];
    reader->copy = g_string_new(NULL);
    reader->layout_key = g_string_new(NULL);
    reader->next_key = g_string_new(NULL);
    reader->searched_key = g_string_new(NULL);
    return reader;
}

void entry_reader_free(struct entry_reader *reader) {
    for (struct lane *lane = reader->lanes; lane < reader->lanes + LANE_COUNT; lane++) {
        if (lane->state)
            lane->format->close(lane->state);
        intake_destroy(&lane->intake);
    }
    g_string_free(reader->copy, TRUE);
    g_string_free(reader->layout_key, TRUE);
    g_string_free(reader->next_key, TRUE);
    g_string_free(reader->searched_key, TRUE);
    g_free(reader);
}

void entry_reader_start(struct entry_reader *reader, uint64_t least_position,
                        int64_t default_time_ms) {
    struct intake *intake = &reader->current->intake;
    intake->position = MAX(intake->position, least_position);
    intake->default_time_ms = default_time_ms;
}

uint64_t entry_reader_position(const struct entry_reader *reader) {
    return reader->current->intake.position;
}

void entry_reader_flush(struct entry_reader *reader) {
    intake_flush(&reader->current->intake);
}

/* Also starts a new copy. */
static struct lane *switch_lane(struct entry_reader *reader, int index) {
    struct lane *lane = &reader->lanes[index];
    if (lane != reader->current) {
        entry_reader_flush(reader);
        lane->intake.position = reader->current->intake.position;
        lane->intake.default_time_ms = reader->current->intake.default_time_ms;
        reader->current = lane;
    }
    reader->copy->len = reader->counted_bytes = reader->counted_lines = 0;
    return lane;
}

size_t entry_reader_line_of(struct entry_reader *reader, struct text record) {
    if (reader->current != &reader->lanes[LANE_TEXT] || record.length + 1 >= reader->copy->len)
        return 0;
    const char *counted_to = reader->copy->str + reader->counted_bytes;
    reader->counted_lines += text_count(text_between(counted_to, record.bytes), '\n');
    reader->counted_bytes = (size_t)(record.bytes - reader->copy->str);
    return reader->counted_lines + 1;
}

void entry_reader_payload(struct entry_reader *reader, struct text payload) {
    struct lane *lane =
        switch_lane(reader, packed_format.recognise(payload) ? LANE_PACKED : LANE_TEXT);
    char *copy = buffer_reserve(reader->copy, payload.length + 1 + READER_PADDING);
    char *end = mempcpy(copy, payload.bytes, payload.length);
    /* A report that was printed with indents is still one report. */
    if (text_starts_with(payload, "{\n") || text_starts_with(payload, "{\r\n"))
        for (char *at = copy; at < end; at++)
            *at = (char)(*at == '\n' ? ' ' : *at);
    if (lane->format->is_text && (end == copy || end[-1] != '\n'))
        *end++ = '\n';
    buffer_commit(reader->copy, end);

    struct text bytes = buffer_text(reader->copy);
    size_t header_bytes = 0;
    struct error error;
    if (text_trim(payload).length == 0) {
        intake_reject(&lane->intake, LOSS_MALFORMED, bytes, "the entry is empty");
    } else if (lane->state ||
               (lane->state = lane->format->open(&lane->intake, bytes, &header_bytes, &error))) {
        lane->format->read(lane->state, text_after(bytes, header_bytes));
        /* The next payload will have a header of its own. */
        if (header_bytes > 0)
            g_clear_pointer(&lane->state, lane->format->close);
    } else {
        intake_reject(&lane->intake, LOSS_MALFORMED, bytes, "%s", error.message);
    }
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
            return error_set(&reader->layout.problem, ERROR_INPUT, "field %zu has an unusable name",
                             i + 1);
    if (!intake_layout(intake, names, count, LAYOUT_UNTYPED, &reader->layout))
        return false;
    buffer_append(reader->layout_key, buffer_text(reader->next_key));
    return true;
}

static void read_own_fields(struct entry_reader *reader, const struct text *texts, size_t count) {
    struct intake *intake = &switch_lane(reader, LANE_FIELDS)->intake;
    size_t bytes = READER_PADDING;
    for (size_t i = 0; i < 2 * count; i++)
        bytes += texts[i].length + 1;
    /* The copy reads "name=value name=value". */
    char *at = buffer_reserve(reader->copy, bytes);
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
        reader->found_longitude |=
            role_claim_of(name, reader->current->intake.options).role == ROLE_LON;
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
