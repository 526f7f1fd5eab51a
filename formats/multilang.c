#include "formats/multilang.h"

#include "formats/json_scan.h"

enum {
    PADDING_BYTES = 32
};

struct multilang_reader {
    GString *bytes, *unescaped;
    size_t start;      /* Of the next message. */
    size_t line_start; /* The lines from `start` to here are not `end`. */
    struct json_scan scan;
    struct value values[LIMIT_FIELDS];
};

struct multilang_reader *multilang_reader_new(void) {
    struct multilang_reader *self = g_new0(struct multilang_reader, 1);
    self->bytes = g_string_new(NULL);
    self->unescaped = g_string_new(NULL);
    return self;
}

void multilang_reader_free(struct multilang_reader *self) {
    g_string_free(self->bytes, TRUE);
    g_string_free(self->unescaped, TRUE);
    g_free(self);
}

void multilang_reader_add(struct multilang_reader *self, struct text bytes) {
    g_string_erase(self->bytes, 0, (gssize)self->start);
    self->line_start -= self->start;
    self->start = 0;
    buffer_append(self->bytes, bytes);
    memset(buffer_reserve(self->bytes, PADDING_BYTES), 0, PADDING_BYTES);
}

/* Joins the next message's lines into one, as the scanner needs. Its bytes are NULL until it is
 * whole. */
static struct text take_message(struct multilang_reader *self) {
    char *bytes = self->bytes->str;
    for (char *end;
         (end = memchr(bytes + self->line_start, '\n', self->bytes->len - self->line_start));) {
        struct text line = text_between(bytes + self->line_start, end);
        struct text message = text_between(bytes + self->start, line.bytes);
        self->line_start += line.length + 1;
        if (text_equal(line, text_of("end")) || text_equal(line, text_of("end\r"))) {
            bytes[self->start + message.length] = '\n';
            self->start = self->line_start;
            return message;
        }
        *end = ' ';
    }
    return (struct text){0};
}

struct members {
    struct value command, anchors, needs_task_ids, pid;
};

static struct value *member_named(struct text key, struct multilang_message *message,
                                  struct members *members) {
#define IS(name) text_equal(key, (struct text){name, sizeof name - 1})
    return IS("command")         ? &members->command
           : IS("id")            ? &message->id
           : IS("tuple")         ? &message->tuple
           : IS("anchors")       ? &members->anchors
           : IS("need_task_ids") ? &members->needs_task_ids
           : IS("stream")        ? &message->stream
           : IS("task")          ? &message->task
           : IS("msg")           ? &message->text
           : IS("level")         ? &message->level
           : IS("pid")           ? &members->pid
                                 : NULL;
#undef IS
}

/* Returns the end of the object at `at`, or NULL. */
static const char *read_members(struct json_scan *scan, const char *at,
                                struct multilang_message *message, struct members *members) {
    do {
        struct text key;
        struct value ignored;
        if (!(at = json_scan_key(scan, at + 1, &key)))
            return NULL;
        struct value *member = member_named(key, message, members);
        if (!(at = json_scan_any(scan, at, member ? member : &ignored)))
            return NULL;
        at = json_skip_space(at);
    } while (*at == ',');
    return *at == '}' ? at + 1 : json_fail(scan, at, "expected a comma or a closing bracket");
}

static enum multilang_command command_of(const struct members *members) {
    static const char *const names[] = {
        [MULTILANG_EMIT] = "emit",      [MULTILANG_ACK] = "ack", [MULTILANG_FAIL] = "fail",
        [MULTILANG_SYNC] = "sync",      [MULTILANG_LOG] = "log", [MULTILANG_ERROR] = "error",
        [MULTILANG_METRICS] = "metrics"};
    if (members->command.tag != VALUE_TEXT)
        return members->pid.tag == VALUE_DECIMAL ? MULTILANG_PID : MULTILANG_NONE;
    for (enum multilang_command command = MULTILANG_EMIT; command < MULTILANG_PID; command++)
        if (text_equal(members->command.text, text_of(names[command])))
            return command;
    return MULTILANG_NONE;
}

static bool is_array(const struct value *value) {
    return value->tag == VALUE_JSON && *value->text.bytes == '[';
}

/* These two return what is wrong, or NULL. */
static const char *read_emit(struct multilang_reader *self, const struct members *members,
                             struct multilang_message *message) {
    if (!is_array(&message->tuple))
        return "its tuple is not a list";
    if (!value_is_missing(&message->stream) && message->stream.tag != VALUE_TEXT)
        return "its stream is not text";
    if (!value_is_missing(&message->task) && message->task.tag != VALUE_DECIMAL)
        return "its task is not a whole number";
    /* Storm takes task 0 for none. */
    if (message->task.tag == VALUE_DECIMAL && message->task.number == 0)
        message->task.tag = VALUE_ABSENT;
    message->needs_task_ids =
        value_is_missing(&message->task) &&
        (members->needs_task_ids.tag != VALUE_BOOLEAN || members->needs_task_ids.number);
    message->values = self->values;
    message->count =
        json_scan_elements(&self->scan, message->tuple.text, self->values, LIMIT_FIELDS);
    if (is_array(&members->anchors))
        json_scan_elements(&self->scan, members->anchors.text, &message->first_anchor, 1);
    else
        message->first_anchor = members->anchors;
    return NULL;
}

static const char *read_message(struct multilang_reader *self, struct text text,
                                struct multilang_message *message) {
    struct members members = {0};
    /* Lists are scanned twice. */
    self->scan.unescaped = buffer_reserve(self->unescaped, 2 * text.length + PADDING_BYTES);
    const char *end = read_members(&self->scan, json_skip_space(text.bytes), message, &members);
    if (!end)
        return self->scan.loss == LOSS_NOT_UTF8 ? "it is not UTF-8" : self->scan.problem;
    if (json_skip_space(end) != text_end(text))
        return "the line \"end\" must follow each message";
    if (!(message->command = command_of(&members)))
        return "it has no known command";
    return message->command == MULTILANG_EMIT ? read_emit(self, &members, message) : NULL;
}

bool multilang_reader_next(struct multilang_reader *self, struct multilang_message *message,
                           struct error *error) {
    *message = (struct multilang_message){MULTILANG_NONE};
    struct text text = take_message(self);
    bool is_whole = text.bytes;
    if (!is_whole)
        text = text_after(buffer_text(self->bytes), self->start);
    /* Stray output is known at once, though no `end` may ever follow it. */
    const char *first = json_skip_space(text.bytes);
    const char *problem = text.length > MULTILANG_MESSAGE_BYTES ? "it is over 16 MiB long"
                          : *first != '{' && (is_whole || first < text_end(text))
                              ? "it is not a JSON object"
                          : is_whole ? read_message(self, text, message)
                                     : NULL;
    if (!problem)
        return true;
    text = text_trim(text);
    return error_set(error, ERROR_INPUT, "wrote `%.*s`, which is no multilang message: %s",
                     TEXT_QUOTE(text), problem);
}
