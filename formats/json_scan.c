#include "formats/json_scan.h"

#include "core/limits.h"

const char *json_fail(struct json_scan *scan, const char *at, const char *problem) {
    scan->loss = LOSS_MALFORMED;
    scan->problem = *json_skip_space(at) == '\n' ? "the line ends too soon" : problem;
    scan->problem_at = at;
    return NULL;
}

/* The code unit of a \uXXXX escape, or -1. */
static int32_t scan_code_unit(const char *at) {
    if (at[0] != '\\' || at[1] != 'u')
        return -1;
    int32_t unit = 0;
    for (int i = 2; i < 6; i++) {
        if (!g_ascii_isxdigit(at[i]))
            return -1;
        unit = unit * 16 + g_ascii_xdigit_value(at[i]);
    }
    return unit;
}

static const char *scan_escape(struct json_scan *scan, const char *at) {
    static const char written[] = "\"\\/bfnrt", meant[] = "\"\\/\b\f\n\r\t";
    const char *simple = memchr(written, at[1], sizeof written - 1);
    if (simple) {
        *scan->unescaped++ = meant[simple - written];
        return at + 2;
    }
    int32_t character = scan_code_unit(at);
    if (character < 0)
        return json_fail(scan, at, "unknown escape");
    if (character >= 0xd800 && character < 0xe000) {
        int32_t low = scan_code_unit(at + 6);
        if (character >= 0xdc00 || low < 0xdc00 || low >= 0xe000)
            return json_fail(scan, at, "half of a surrogate pair");
        character = 0x10000 + ((character - 0xd800) << 10) + (low - 0xdc00);
        at += 6;
    }
    scan->unescaped += g_unichar_to_utf8((gunichar)character, scan->unescaped);
    return at + 6;
}

static const char *scan_string(struct json_scan *scan, const char *quote, struct text *text) {
    const char *start = scan->unescaped, *at = quote + 1,
               *plain_end = json_skip_plain_characters(at);
    if (G_LIKELY(*plain_end == '"')) {
        *text = text_between(at, plain_end);
        return plain_end + 1;
    }
    while (at && *at != '"') {
        const char *end = json_skip_plain_characters(at);
        while (*end & 0x80)
            end++;
        if (end > at) {
            scan->unescaped = mempcpy(scan->unescaped, at, (size_t)(end - at));
            at = end;
        } else if (*at == '\\') {
            at = scan_escape(scan, at);
        } else {
            return json_fail(scan, at, "a control character in a string");
        }
    }
    if (!at)
        return NULL;
    if (!text_is_utf8(text_between(quote, at))) {
        json_fail(scan, quote, "the text is not UTF-8; name its encoding with --encoding");
        scan->loss = LOSS_NOT_UTF8;
        return NULL;
    }
    *text = text_between(start, scan->unescaped);
    return at + 1;
}

const char *json_scan_key(struct json_scan *scan, const char *at, struct text *key) {
    at = json_skip_space(at);
    if (*at != '"')
        return json_fail(scan, at, "expected a key in double quotes");
    if (!(at = scan_string(scan, at, key)))
        return NULL;
    at = json_skip_space(at);
    return *at == ':' ? json_skip_space(at + 1) : json_fail(scan, at, "expected a colon");
}

static const char *scan_nested(struct json_scan *scan, const char *at, struct value *value,
                               int depth);

static const char *scan_container(struct json_scan *scan, const char *at, int depth) {
    char closer = *at == '{' ? '}' : ']';
    if (depth >= LIMIT_NESTING) {
        json_fail(scan, at, "nested more than 64 deep");
        scan->loss = LOSS_TOO_DEEP;
        return NULL;
    }
    if (*json_skip_space(at + 1) == closer)
        return json_skip_space(at + 1) + 1;
    do {
        struct value member;
        at = closer == '}' ? json_scan_key(scan, at + 1, &member.text) : at + 1;
        if (!at || !(at = scan_nested(scan, at, &member, depth + 1)))
            return NULL;
        at = json_skip_space(at);
    } while (*at == ',');
    return *at == closer ? at + 1 : json_fail(scan, at, "expected a comma or a closing bracket");
}

static const char *scan_word(struct json_scan *scan, const char *at, const char *word) {
    return memcmp(at, word, strlen(word)) == 0 ? at + strlen(word)
                                               : json_fail(scan, at, "expected a value");
}

static const char *scan_nested(struct json_scan *scan, const char *at, struct value *value,
                               int depth) {
    const char *end;
    at = json_skip_space(at);
    switch (*at) {
    case '"':
        value->tag = VALUE_TEXT;
        return scan_string(scan, at, &value->text);
    case '{':
    case '[':
        value->tag = VALUE_JSON;
        end = scan_container(scan, at, depth);
        break;
    case 't':
    case 'f':
        *value = (struct value){.tag = VALUE_BOOLEAN, .number = *at == 't'};
        end = value->number ? scan_word(scan, at, "true") : scan_word(scan, at, "false");
        break;
    case 'n':
        value->tag = VALUE_NULL;
        end = scan_word(scan, at, "null");
        break;
    default:
        end = number_scan(at, '.', value);
        return end ? end : json_fail(scan, at, "expected a value");
    }
    if (end)
        value->text = text_between(at, end);
    return end;
}

const char *json_scan_any(struct json_scan *scan, const char *at, struct value *value) {
    return scan_nested(scan, at, value, 1);
}

size_t json_scan_elements(struct json_scan *scan, struct text array, struct value *elements,
                          size_t room) {
    size_t count = 0;
    struct value beyond;
    for (const char *at = array.bytes; *at != ']' && *json_skip_space(at + 1) != ']'; count++) {
        struct value *element = count < room ? &elements[count] : &beyond;
        const char *end = json_scan_plain_value(at + 1, element);
        at = json_skip_space(end ? end : json_scan_any(scan, at + 1, element));
    }
    return count;
}

/* Checks a copy of the text, which it puts in `room` after `spare_bytes`. NULL unless it is one
 * value; otherwise the copy, ready for `scan`. */
static const char *copy_valid(struct text text, GString *room, size_t spare_bytes,
                              struct json_scan *scan) {
    size_t padded = text.length + 32;
    char *line =
        memset(buffer_reserve(room, spare_bytes + 2 * padded) + spare_bytes, '\n', 2 * padded);
    memcpy(line, text.bytes, text.length);
    *scan = (struct json_scan){.unescaped = line + padded};
    bool is_valid = json_scan_any(scan, line, &(struct value){0}) == line + text.length;
    scan->unescaped = line + padded;
    return is_valid ? line : NULL;
}

const struct value *json_read_array(struct text text, GString *room, size_t *count) {
    if (!text_starts_with(text, "["))
        return NULL;
    struct json_scan scan;
    size_t most = text_count(text, ',') + 1;
    const char *line = copy_valid(text, room, most * sizeof(struct value), &scan);
    if (!line)
        return NULL;
    struct value *elements = (struct value *)line - most;
    *count = json_scan_elements(&scan, (struct text){line, text.length}, elements, most);
    return elements;
}

bool json_read_member(struct text text, struct text name, GString *room, struct value *member) {
    struct json_scan scan;
    const char *at = text_starts_with(text, "{") ? copy_valid(text, room, 0, &scan) : NULL;
    while (at && *at != '}' && *json_skip_space(at + 1) != '}') {
        struct text key = {""};
        at = json_skip_space(json_scan_any(&scan, json_scan_key(&scan, at + 1, &key), member));
        if (text_equal(key, name))
            return true;
    }
    return false;
}

struct text json_compact(char *bytes, size_t length) {
    char *out = bytes;
    bool is_in_string = false;
    for (const char *at = bytes; at < bytes + length; at++) {
        if (*at == '\\')
            *out++ = *at++;
        else if (*at == '"')
            is_in_string = !is_in_string;
        if (is_in_string || !g_ascii_isspace(*at))
            *out++ = *at;
    }
    return text_between(bytes, out);
}

unsigned json_tag_of(struct text text) {
    size_t room = text.length + 24;
    g_autofree char *line = g_malloc0(2 * room);
    *(char *)mempcpy(line, text.bytes, text.length) = '\n';
    struct json_scan scan = {.unescaped = line + room};
    struct value value;
    return json_scan_any(&scan, line, &value) == line + text.length ? value.tag : VALUE_ABSENT;
}
