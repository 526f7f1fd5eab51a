/* JSON lines, validated in full.
 *
 * Lines of one source nearly always repeat the same keys and spacing. So the reader remembers the
 * joints of the last line, the bytes between one value and the next such as `,"lon":`. A joint that
 * is there again needs one comparison; any other is parsed, checked and remembered in its place. */
#include "formats/format.h"
#include "formats/json_scan.h"

enum {
    JOINT_BYTES = 64
};

struct joint {
    uint64_t words[2], masks[2]; /* The first 16 bytes. */
    uint32_t length;
    bool closes; /* It ends the line instead of naming a field. */
    char rest[JOINT_BYTES - 16];
};

static const struct joint no_joint = {.words = {1}};

struct jsonl_reader {
    struct intake *intake;
    struct json_scan scan;
    GString *unescaped;
    bool layout_is_current;
    size_t joint_count;
    struct layout layout;
    struct joint joints[LIMIT_FIELDS + 1];
    struct field_name *names[LIMIT_FIELDS];
    struct value values[LIMIT_FIELDS + 1];
};

/* The first lines may be a fragment or a banner. No table has a row that starts like this. */
static bool recognise_jsonl(struct text head) {
    enum {
        LINES = 10
    };
    struct text rest = text_trim(text_after(head, byte_order_mark_bytes(head)));
    if (text_starts_with(rest, "{"))
        return true;
    const char *end;
    for (int line = 0; line < LINES && (end = memchr(rest.bytes, '\n', rest.length)); line++) {
        rest = text_between(end + 1, text_end(rest));
        if (text_starts_with(rest, "{\"") && !text_starts_with(rest, "{\"\""))
            return true;
    }
    return false;
}

static void forget_joints(struct jsonl_reader *reader) {
    while (reader->joint_count > 0)
        reader->joints[--reader->joint_count] = no_joint;
}

static void *open_jsonl(struct intake *intake, struct text head, size_t *header_bytes,
                        struct error *error) {
    (void)head, (void)error;
    struct jsonl_reader *reader = g_new0(struct jsonl_reader, 1);
    reader->intake = intake;
    reader->unescaped = g_string_new(NULL);
    reader->joint_count = G_N_ELEMENTS(reader->joints);
    forget_joints(reader);
    *header_bytes = 0;
    return reader;
}

static inline bool joint_is_at(const struct joint *joint, const char *at) {
    uint64_t difference = ((load_word(at) & joint->masks[0]) ^ joint->words[0]) |
                          ((load_word(at + 8) & joint->masks[1]) ^ joint->words[1]);
    return difference == 0 &&
           (joint->length <= 16 || memcmp(at + 16, joint->rest, joint->length - 16) == 0);
}

static void remember_joint(struct jsonl_reader *reader, size_t index, struct text bytes,
                           bool closes) {
    struct joint *joint = &reader->joints[index];
    *joint = no_joint;
    joint->closes = closes;
    reader->joint_count = MAX(reader->joint_count, index + 1);
    reader->layout_is_current = false;
    if (bytes.length > JOINT_BYTES)
        return;
    joint->length = (uint32_t)bytes.length;
    for (size_t i = 0; i < 2; i++) {
        joint->masks[i] = first_bytes_mask(CLAMP(bytes.length, 8 * i, 8 * i + 8) - 8 * i);
        joint->words[i] = load_word(bytes.bytes + 8 * i) & joint->masks[i];
    }
    memcpy(joint->rest, bytes.bytes + 16, sizeof joint->rest);
}

/* Parses the joint before member `index`. Returns its end, or NULL. */
static const char *learn_joint(struct jsonl_reader *reader, size_t index, const char *start) {
    struct json_scan *scan = &reader->scan;
    const char *at = json_skip_space(start);
    if (index == 0 && *at != '{')
        return json_fail(scan, at, "expected one JSON object on each line");
    const char *closer = index == 0 ? json_skip_space(at + 1) : at;
    if (*closer == '}') {
        at = json_skip_space(closer + 1);
        if (*at != '\n')
            return json_fail(scan, at, "more follows the object");
        remember_joint(reader, index, text_between(start, at + 1), true);
        return at + 1;
    }
    if (index > 0 && *at != ',')
        return json_fail(scan, at, "expected a comma or a closing brace");
    struct text key;
    const char *end = json_scan_key(scan, at + 1, &key);
    if (!end)
        return NULL;
    if (index == LIMIT_FIELDS) {
        json_fail(scan, at, "more than 1024 fields");
        scan->loss = LOSS_TOO_MANY_FIELDS;
        return NULL;
    }
    struct field_name *name = intake_name(reader->intake, key);
    if (!name)
        return json_fail(scan, at, "a key is longer than 1024 bytes or holds a NUL");
    reader->names[index] = name;
    remember_joint(reader, index, text_between(start, end), false);
    return end;
}

/* Deals with a line that is no JSON object, and returns where to go on. */
static const char *skip_line(struct jsonl_reader *reader, const char *line, const char *block_end) {
    const char *end = memchr(line, '\n', (size_t)(block_end - line));
    struct text record = text_between(line, end);
    /* Files that were joined have a mark at the start of each. */
    if (byte_order_mark_bytes(record))
        return line + byte_order_mark_bytes(record);
    if (text_trim(record).length > 0)
        intake_reject(reader->intake, reader->scan.loss, record, "invalid JSON at column %td: %s",
                      reader->scan.problem_at - line + 1, reader->scan.problem);
    return end + 1;
}

static bool update_layout(struct jsonl_reader *reader, size_t count, struct text record) {
    struct layout *layout = &reader->layout;
    reader->layout_is_current =
        intake_layout(reader->intake, reader->names, count, LAYOUT_TYPED, layout);
    if (!reader->layout_is_current)
        intake_reject(reader->intake, layout->loss, record, "%s", layout->problem.message);
    return reader->layout_is_current;
}

WIDE_LOOP static void read_jsonl(void *state, struct text block) {
    struct jsonl_reader *reader = state;
    char *unescaped = buffer_reserve(reader->unescaped, block.length + 8);
    for (const char *line = block.bytes; line < text_end(block);) {
        const char *at = line;
        size_t count = 0;
        reader->scan.unescaped = unescaped;
        do {
            const struct joint *joint = &reader->joints[count];
            at = G_LIKELY(joint_is_at(joint, at)) ? at + joint->length
                                                  : learn_joint(reader, count, at);
            if (!at || joint->closes)
                break;
            at = json_scan_value(&reader->scan, at, &reader->values[count++]);
        } while (at);

        bool names_changed = !reader->layout_is_current;
        if (G_UNLIKELY(!at))
            at = skip_line(reader, line, text_end(block));
        else if (G_LIKELY(!names_changed) ||
                 update_layout(reader, count, text_between(line, at - 1)))
            intake_record(reader->intake, &reader->layout, reader->values,
                          text_between(line, at - 1));
        if (G_UNLIKELY(names_changed) && intake_forget_names(reader->intake, count))
            forget_joints(reader);
        line = at;
    }
}

static void close_jsonl(void *state) {
    struct jsonl_reader *reader = state;
    g_string_free(reader->unescaped, TRUE);
    g_free(reader);
}

const struct format jsonl_format = {
    .name = "jsonl",
    .extensions = (const char *[]){"jsonl", "ndjson", "json", NULL},
    .is_text = true,
    .record_limit_bytes = LIMIT_RECORD_BYTES,
    .recognise = recognise_jsonl,
    .open = open_jsonl,
    .frame = frame_lines,
    .read = read_jsonl,
    .close = close_jsonl,
};
