/* Reads what a program writes in Apache Storm's multilang protocol: JSON objects, each followed by
 * the line `end`. */
#pragma once

#include "core/error.h"
#include "core/limits.h"
#include "core/value.h"

#define MULTILANG_END "\nend\n"

enum {
    MULTILANG_MESSAGE_BYTES = 16 << 20
};

enum multilang_command {
    MULTILANG_NONE, /* No whole message has come yet. */
    MULTILANG_EMIT,
    MULTILANG_ACK,
    MULTILANG_FAIL,
    MULTILANG_SYNC,
    MULTILANG_LOG,
    MULTILANG_ERROR,
    MULTILANG_METRICS,
    MULTILANG_PID, /* The answer to the handshake, which names no command. */
};

/* What it leaves out, or gives as null, is missing. Eight bytes are readable at each text. */
struct multilang_message {
    enum multilang_command command;
    struct value id, tuple, first_anchor, stream, task, text, level;
    bool needs_task_ids;
    size_t count; /* Of the tuple's values. Only the first LIMIT_FIELDS are there. */
    const struct value *values;
};

struct multilang_reader;

struct multilang_reader *multilang_reader_new(void);
void multilang_reader_free(struct multilang_reader *reader);

/* Adds bytes, which may end anywhere. Take all messages before adding more. */
void multilang_reader_add(struct multilang_reader *reader, struct text bytes);

/* The message lasts until the next call of either function. Fails, quoting it, on anything that is
 * not one, and is of no use after that. */
bool multilang_reader_next(struct multilang_reader *reader, struct multilang_message *message,
                           struct error *error);
