/* JSON documents, read as they come. frame() walks the outline and notes where the records are;
 * read() then parses each from a copy that is all on one line. */
#include "formats/format.h"
#include "formats/geometry.h"
#include "formats/json_outline.h"

enum {
    LONG_LINE_BYTES = 128 << 10,
    OPENING_BYTES = 64,
    PREAMBLE_BYTES = 512, /* What comes before a snapshot's list. */
};

/* A piece of the block that frame() last cut. */
struct part {
    enum {
        PART_IS_RECORD,
        PART_IS_JUNK,
        PART_IS_LIST_START, /* `detail` is its kind. */
        PART_IS_FACT,       /* `detail` says which. */
        PART_IS_SYSTEM,     /* The `crs`. `detail` is whether records came before it. */
    } kind;
    unsigned detail;
    struct text text;
};

struct json_reader {
    struct json_records records;
    bool is_in_wrapper, is_in_list, has_listed;
    bool is_nested;        /* As the innermost wrapper says. */
    size_t outer_wrappers; /* Round that one. They are all nested. */
    bool is_cut_short;     /* In a record, which has been rejected for it. */
    struct text list_key;
    GString *opening; /* How the documents of a log begin; or empty. */
    GArray *parts;
    GString *line;
};

static bool is_wrapper(struct text text) {
    static const struct read_options no_options = {0};
    struct json_wrapper wrapper;
    return json_judge_object(text, true, &no_options, &wrapper) == JSON_WRAPPER;
}

static bool is_snapshot(struct text line) {
    return *line.bytes == '{' && json_may_open_document(line.bytes, text_end(line)) &&
           is_wrapper(line);
}

/* JSON lines start alike, even with a broken first line, but then another object follows. */
static bool recognise_json(struct text head) {
    const char *end = text_end(head), *at = json_skip_filler(head.bytes, end);
    if (at == end)
        return false;
    char first = json_first_in_array(at, end);
    if (*at != '{')
        return first == '{' || first == ']' || format_find_line(head, is_snapshot);
    const char *line_end = memchr(at, '\n', (size_t)(end - at));
    /* A geometry may be longer than a line of JSON lines can be. */
    if (!line_end && head.length >= LONG_LINE_BYTES &&
        memmem(head.bytes, head.length, "\"coordinates\"", 13))
        return true;
    line_end = line_end ? line_end : end;
    const char *next = json_skip_filler(line_end, end);
    return (next < end && *next == '"' &&
            text_end(text_trim(text_between(at, line_end)))[-1] != '}') ||
           is_wrapper(text_between(at, end));
}

static void *open_json(struct intake *intake, struct text head, size_t *header_bytes,
                       struct error *error) {
    (void)head, (void)error;
    struct json_reader *reader = g_new0(struct json_reader, 1);
    json_records_init(&reader->records, intake);
    reader->records.is_scratch = true;
    reader->parts = g_array_new(FALSE, FALSE, sizeof(struct part));
    reader->line = g_string_new(NULL);
    reader->opening = g_string_new(NULL);
    *header_bytes = 0;
    return reader;
}

/* Each of these takes one step from the start of `rest`. It returns where that ends, or NULL if it
 * needs more. */

static const char *take_part(struct json_reader *reader, struct part part, const char *part_end,
                             bool is_last) {
    if (!part_end && !is_last)
        return NULL;
    reader->is_cut_short = !part_end;
    part.text = part_end ? text_between(part.text.bytes, part_end) : part.text;
    g_array_append_val(reader->parts, part);
    return text_end(part.text);
}

static const char *take_record(struct json_reader *reader, struct text rest, bool is_last) {
    return take_part(reader, (struct part){PART_IS_RECORD, .text = rest},
                     json_find_end(rest.bytes, text_end(rest)), is_last);
}

static const char *take_junk(struct json_reader *reader, struct text rest, bool is_last) {
    return take_part(reader, (struct part){PART_IS_JUNK, .text = rest},
                     memchr(rest.bytes, '\n', rest.length), is_last);
}

static void start_list(struct json_reader *reader, const struct json_wrapper *wrapper) {
    g_array_append_vals(reader->parts, &(struct part){PART_IS_LIST_START, wrapper->list}, 1);
    for (enum json_fact fact = 0; fact <= FACT_TIME; fact++)
        if (wrapper->facts[fact].length > 0)
            g_array_append_vals(reader->parts,
                                &(struct part){PART_IS_FACT, fact, wrapper->facts[fact]}, 1);
    reader->list_key = wrapper->list_key;
    reader->is_nested = wrapper->is_nested;
    reader->has_listed = false;
}

static const char *step_between_documents(struct json_reader *reader, struct text rest,
                                          bool is_last) {
    struct json_wrapper wrapper = {0};
    /* The end of an array that held documents. */
    if (*rest.bytes == ']')
        return rest.bytes + 1;
    if (*rest.bytes != '[' && *rest.bytes != '{')
        return take_junk(reader, rest, is_last);
    enum json_verdict verdict =
        *rest.bytes == '['
            ? JSON_WRAPPER
            : json_judge_object(rest, is_last, reader->records.intake->reading.options, &wrapper);
    if (verdict == JSON_UNDECIDED)
        return NULL;
    reader->outer_wrappers = 0;
    start_list(reader, verdict == JSON_WRAPPER ? &wrapper : &(struct json_wrapper){0});
    if (verdict == JSON_RECORD)
        return take_record(reader, rest, is_last);
    reader->is_in_list = *rest.bytes == '[';
    reader->is_in_wrapper = !reader->is_in_list;
    return rest.bytes + 1;
}

static const char *step_in_wrapper(struct json_reader *reader, struct text rest, bool is_last) {
    const char *end = text_end(rest);
    struct text key;
    if (*rest.bytes == '}' && reader->outer_wrappers > 0) {
        reader->outer_wrappers--;
        start_list(reader, &(struct json_wrapper){.is_nested = true});
        return rest.bytes + 1;
    }
    /* Another document may follow one that broke off. */
    if (*rest.bytes == '}' || *rest.bytes == '{') {
        reader->is_in_wrapper = false;
        return rest.bytes + (*rest.bytes == '}');
    }
    const char *value = json_find_value(rest.bytes, end, &key);
    if (!value)
        return take_junk(reader, rest, is_last);
    struct json_wrapper inner;
    enum json_verdict verdict =
        reader->is_nested && value < end && *value == '{'
            ? json_judge_object(text_between(value, end), is_last,
                                reader->records.intake->reading.options, &inner)
            : JSON_RECORD;
    if (verdict == JSON_UNDECIDED)
        return NULL;
    if (verdict == JSON_WRAPPER) {
        reader->outer_wrappers++;
        start_list(reader, &inner);
        return value + 1;
    }
    char first = (char)(value < end ? json_first_in_array(value, end) : 0);
    reader->is_in_list =
        first && (reader->list_key.length > 0 ? text_equal(key, reader->list_key) : first == '{');
    const char *next = reader->is_in_list ? value + 1
                       : value < end      ? json_find_end(value, end)
                                          : NULL;
    reader->has_listed |= reader->is_in_list;
    if (next && !reader->is_in_list && text_equal(key, text_of("crs")))
        g_array_append_vals(
            reader->parts,
            &(struct part){PART_IS_SYSTEM, reader->has_listed, text_between(value, next)}, 1);
    return next || !is_last ? next : end;
}

static const char *step_in_list(struct json_reader *reader, struct text rest, bool is_last) {
    struct json_wrapper wrapper;
    if (*rest.bytes == '{' && json_may_open_document(rest.bytes, text_end(rest))) {
        enum json_verdict verdict =
            json_judge_object(rest, is_last, reader->records.intake->reading.options, &wrapper);
        if (verdict == JSON_UNDECIDED)
            return NULL;
        if (verdict == JSON_WRAPPER && wrapper.list_key.length > 0)
            return step_between_documents(reader, rest, is_last);
    }
    /* AISHub puts its list inside another, after a header. */
    if (!reader->is_in_wrapper && json_first_in_array(rest.bytes, text_end(rest)) == '{')
        return rest.bytes + 1;
    if (*rest.bytes != ']')
        return take_record(reader, rest, is_last);
    reader->is_in_list = false;
    return rest.bytes + 1;
}

/* The key of the list that a snapshot or a collection soon starts; or empty if it is neither. */
static struct text early_list_key(const struct json_reader *reader, struct text rest) {
    struct json_wrapper wrapper;
    rest.length = MIN(rest.length, PREAMBLE_BYTES);
    return json_judge_object(rest, true, reader->records.intake->reading.options, &wrapper) ==
                   JSON_WRAPPER
               ? wrapper.list_key
               : text_of("");
}

/* It runs to the end of the first key; or of its value, if that is what tells a collection. */
static bool learn_opening(struct json_reader *reader, struct text rest) {
    if (reader->opening->len > 0 || *rest.bytes != '{' ||
        (!json_may_open_document(rest.bytes, text_end(rest)) &&
         early_list_key(reader, rest).length == 0))
        return false;
    const char *end = rest.bytes + MIN(rest.length, OPENING_BYTES),
               *at = json_skip_filler(rest.bytes + 1, end);
    struct text key = {0};
    if (at < end && text_starts_with(text_between(at, end), "\"type\""))
        at = json_find_value(at, end, &key);
    const char *opening_end = at && at < end ? json_find_end(at, end) : NULL;
    if (opening_end)
        buffer_append(reader->opening, text_between(rest.bytes, opening_end));
    return opening_end != NULL;
}

/* The log's next document that starts at `from` or later, as far as it is known to go; or else
 * nothing, at the end. One that was cut short may have left a string open, so its outline cannot
 * tell. What is like a document may also be a value in a record, and then stands as values do. */
static struct text find_next_document(const struct json_reader *reader, struct text bytes,
                                      const char *from, bool is_last) {
    const GString *opening = reader->opening;
    const char *end = text_end(bytes);
    for (const char *at = from;
         opening->len > 0 && at < end &&
         (at = memmem(at, (size_t)(end - at), opening->str, opening->len));) {
        if (early_list_key(reader, text_between(at, end)).length == 0) {
            at++;
            continue;
        }
        struct text before = text_trim(text_between(bytes.bytes, at));
        if (before.length > 0 && !strchr(":[,", text_end(before)[-1]))
            return (struct text){at, 1};
        const char *value_end = json_find_end(at, end);
        if (!value_end)
            break;
        const char *next = json_skip_space_until(value_end, end);
        if (next < end ? !strchr(",]}", *next) : is_last)
            return text_between(at, value_end);
        at = value_end;
    }
    return (struct text){end};
}

static bool is_between_documents(const struct json_reader *reader) {
    return !reader->is_in_list && !reader->is_in_wrapper;
}

static void leave_document(struct json_reader *reader) {
    reader->is_in_list = reader->is_in_wrapper = reader->is_cut_short = false;
}

static size_t frame_json(void *state, struct text bytes, bool is_last) {
    struct json_reader *reader = state;
    const char *end = text_end(bytes), *at = json_skip_filler(bytes.bytes, end);
    struct text rest = text_between(at, end),
                document =
                    find_next_document(reader, rest, at + is_between_documents(reader), is_last);
    g_array_set_size(reader->parts, 0);
    for (const char *next; (at = json_skip_filler(at, end)) < end; at = next) {
        if (at >= document.bytes) {
            leave_document(reader);
            document = find_next_document(reader, rest, MAX(at + 1, text_end(document)), is_last);
        }
        bool is_between = is_between_documents(reader);
        if (is_between && learn_opening(reader, text_between(at, end)))
            document = find_next_document(reader, rest, at + 1, is_last);
        const char *stop = document.bytes;
        if (!(next = (is_between           ? step_between_documents
                      : reader->is_in_list ? step_in_list
                                           : step_in_wrapper)(reader, text_between(at, stop),
                                                              is_last || stop < end)))
            break;
    }
    return (size_t)(at - bytes.bytes);
}

WIDE_LOOP static const char *copy_to_one_line(struct json_reader *reader, struct text text) {
    char *restrict line = buffer_reserve(reader->line, text.length + 1 + READER_PADDING);
    const char *restrict from = text.bytes;
    /* In whole vectors, for which both have room. */
    for (size_t at = 0; at < text.length; at += 32)
        for (size_t i = 0; i < 32; i++)
            line[at + i] = (char)(from[at + i] == '\n' ? ' ' : from[at + i]);
    line[text.length] = '\n';
    json_records_make_room(&reader->records, text.length);
    reader->records.scan.unescaped = reader->records.unescaped->str;
    return line;
}

WIDE_LOOP static void read_record(struct json_reader *reader, struct text record) {
    struct json_records *records = &reader->records;
    const char *line = copy_to_one_line(reader, record);
    bool is_row = records->list != LIST_OBJECTS && *line == '[';
    struct value row;
    const char *end = is_row ? json_scan_any(&records->scan, line, &row)
                             : json_members_read(&records->object.members, line);
    if (end && *json_skip_space(end) != '\n')
        end = json_fail(&records->scan, end, "more follows the value");
    if (!end) {
        size_t at = (size_t)(records->scan.problem_at - line);
        intake_reject(records->intake, records->scan.loss, record,
                      "invalid JSON at byte %zu of the record: %s", at + 1,
                      at < text_trim(record).length ? records->scan.problem : "it ends too soon");
        json_records_tidy(records);
    } else if (is_row) {
        json_records_take_row(records, row.text, record);
    } else {
        json_records_take_object(records, record);
    }
}

/* A foreign one rejects the features that follow. For those before it, that is too late. */
static void read_system(struct json_reader *reader, const struct part *part) {
    struct error *error = &reader->records.foreign_system;
    struct text name =
        json_compact((char *)copy_to_one_line(reader, part->text), part->text.length);
    if (!geometry_check_system(name, error) && part->detail)
        intake_reject(reader->records.intake, LOSS_BAD_POSITION, part->text, "%s", error->message);
}

static void read_fact(struct json_reader *reader, const struct part *part) {
    struct value value;
    const char *end =
        json_scan_any(&reader->records.scan, copy_to_one_line(reader, part->text), &value);
    if (!end || *json_skip_space(end) != '\n')
        value = (struct value){VALUE_JSON, .text = part->text};
    json_records_note_fact(&reader->records, part->detail, &value);
}

static void read_json(void *state, struct text block) {
    struct json_reader *reader = state;
    struct json_records *records = &reader->records;
    (void)block;
    for (guint i = 0; i < reader->parts->len; i++) {
        const struct part *part = &g_array_index(reader->parts, struct part, i);
        if (part->kind == PART_IS_RECORD)
            read_record(reader, part->text);
        else if (part->kind == PART_IS_JUNK)
            intake_reject(records->intake, LOSS_MALFORMED, part->text,
                          "invalid JSON: \"%.*s\" is out of place", TEXT_QUOTE(part->text));
        else if (part->kind == PART_IS_SYSTEM)
            read_system(reader, part);
        else if (part->kind == PART_IS_LIST_START)
            json_records_start_list(records, part->detail);
        else
            read_fact(reader, part);
    }
}

static void finish_json(void *state, struct text end) {
    struct json_reader *reader = state;
    if (!is_between_documents(reader) && !reader->is_cut_short)
        intake_reject(reader->records.intake, LOSS_MALFORMED, end,
                      "the JSON document ends too soon");
    leave_document(reader);
    g_string_truncate(reader->opening, 0);
}

static void close_json(void *state) {
    struct json_reader *reader = state;
    json_records_destroy(&reader->records);
    g_array_unref(reader->parts);
    g_string_free(reader->line, TRUE);
    g_string_free(reader->opening, TRUE);
    g_free(reader);
}

const struct format json_format = {
    .name = "json",
    .extensions = (const char *[]){"geojson", NULL},
    .framing = FRAMING_DOCUMENT,
    .record_limit_bytes = LIMIT_DOCUMENT_PART_BYTES,
    .recognise = recognise_json,
    .open = open_json,
    .frame = frame_json,
    .read = read_json,
    .finish = finish_json,
    .close = close_json,
};
