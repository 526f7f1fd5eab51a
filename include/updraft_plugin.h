/* The interface of Updraft's C plug-ins. A plug-in is a shared library that defines
 * `updraft_plugin`, at the end of this file, and links against nothing of Updraft's.
 *
 * Each running copy is a task, whose hooks are all called on one thread. Tasks may share a process,
 * so keep state in what open() returns, not in globals. */
#ifndef UPDRAFT_PLUGIN_H
#define UPDRAFT_PLUGIN_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Changes with anything in this file that a built plug-in relies on. */
#define UPDRAFT_PLUGIN_VERSION 1

enum updraft_type {
    UPDRAFT_ABSENT = 0, /* The record does not have the field. */
    UPDRAFT_NULL = 1,
    UPDRAFT_BOOLEAN = 2, /* `number` is 0 or 1. */
    UPDRAFT_TEXT = 3,    /* `text` is UTF-8. */
    UPDRAFT_NUMERAL = 4, /* `text` is a JSON number that is no decimal, such as 1e-30. */
    UPDRAFT_JSON = 5,    /* `text` is an array or an object, on one line. */
    UPDRAFT_TIME = 6,    /* `number` is milliseconds since 1970. */
    UPDRAFT_DECIMAL = 32 /* Exactly `number` / 10^`places`, with at most 18 digits. */
};

struct updraft_value {
    enum updraft_type type;
    unsigned places;
    int64_t number;
    const char *text; /* It does not end in a NUL. */
    size_t length;
};

/* One field of every row. Read it with updraft_get(). */
struct updraft_column {
    const char *name;
    const uint8_t *tags;
    const uint64_t *cells;
};

/* A view of the engine's own memory. It and its values last until consume() returns. */
struct updraft_batch {
    size_t count;
    size_t field_count;
    const struct updraft_column *fields; /* All but a report's id, t, lon and lat. */
    const char *heap;
};

static inline struct updraft_value updraft_get(const struct updraft_batch *batch,
                                               const struct updraft_column *column, size_t row) {
    const unsigned tag = column->tags[row], short_text = 16;
    const uint64_t *cell = &column->cells[row];
    struct updraft_value value = {UPDRAFT_DECIMAL, 0, (int64_t)*cell, NULL, 0};
    if (tag >= UPDRAFT_DECIMAL) {
        value.places = tag - UPDRAFT_DECIMAL;
    } else if (tag >= short_text) {
        value.type = UPDRAFT_TEXT;
        value.text = (const char *)cell;
        value.length = tag - short_text;
    } else {
        value.type = (enum updraft_type)tag;
        if (tag >= UPDRAFT_TEXT && tag <= UPDRAFT_JSON) {
            value.text = batch->heap + (uint32_t)*cell;
            value.length = *cell >> 32;
        }
    }
    return value;
}

static inline struct updraft_value updraft_decimal(int64_t digits, unsigned places) {
    struct updraft_value value = {UPDRAFT_DECIMAL, places, digits, NULL, 0};
    return value;
}

static inline struct updraft_value updraft_text(const char *text) {
    struct updraft_value value = {UPDRAFT_TEXT, 0, 0, text, strlen(text)};
    return value;
}

static inline double updraft_unit(unsigned places) {
    double unit = 1;
    while (places-- > 0)
        unit *= 10;
    return unit;
}

/* A number as a double. Any other value is NaN, as is a numeral of over 63 characters. */
static inline double updraft_real(struct updraft_value value) {
    if (value.type == UPDRAFT_DECIMAL)
        return (double)value.number / updraft_unit(value.places);
    char numeral[64] = "";
    if (value.type != UPDRAFT_NUMERAL || value.length >= sizeof numeral)
        return NAN;
    memcpy(numeral, value.text, value.length);
    return strtod(numeral, NULL);
}

/* A double as a decimal with so many places, or null if it is NaN or needs over 18 digits. */
static inline struct updraft_value updraft_rounded(double real, unsigned places) {
    const struct updraft_value null = {UPDRAFT_NULL, 0, 0, NULL, 0};
    double digits = real * updraft_unit(places) + (real < 0 ? -0.5 : 0.5);
    return digits > -1e18 && digits < 1e18 ? updraft_decimal((int64_t)digits, places) : null;
}

/* For a record that comes from no row of the input. */
#define UPDRAFT_NO_ROW SIZE_MAX

/* What hooks may call. It lasts until close() returns. Whatever is passed in is copied. */
struct updraft_task {
    const char *name;      /* Such as "climbs.0". */
    unsigned index, count; /* Among the tasks of its spout or bolt. */

    /* The value of NAME=VALUE among the topology's `settings`, or NULL. */
    const char *(*setting)(struct updraft_task *task, const char *name);

    /* In consume(): any field of the batch, also id, t, lon or lat. If the batch lacks it, it is
     * absent in every row. Call it once a batch, not once a row. */
    const struct updraft_column *(*field)(struct updraft_task *task, const char *name);

    /* In consume() and produce(): emits a record with one value for each name in `emits`. It takes
     * its place in the order of the input from `row`, and with the option `keep` its fields too. */
    void (*emit)(struct updraft_task *task, size_t row, const struct updraft_value *values);

    /* In consume(): counts a row as failed, and keeps it as a dead letter. */
    void (*drop)(struct updraft_task *task, size_t row, const char *cause);

    /* In save(): adds a piece of state. With one value for each of the `keys`, the piece goes back
     * to the task that then gets those records. With NULL it goes to the task of the same index,
     * modulo their number. */
    void (*save)(struct updraft_task *task, const struct updraft_value *keys, const void *bytes,
                 size_t length);

    /* Ends the run with a message, once the hook has returned. */
    void (*fail)(struct updraft_task *task, const char *format, ...)
        __attribute__((format(printf, 2, 3)));

    /* A hook that takes long calls this now and then, so as not to be taken for hung. */
    void (*show_life)(struct updraft_task *task);
};

enum updraft_step {
    UPDRAFT_MORE, /* Call again. */
    UPDRAFT_IDLE, /* There is nothing just now; call again in 10 ms. */
    UPDRAFT_DONE
};

/* A bolt needs consume(), and a spout produce(). All other hooks may be NULL. */
struct updraft_plugin {
    uint32_t version; /* UPDRAFT_PLUGIN_VERSION. It comes first in every version. */

    /* The fields that it emits, and those whose equal values must reach one task. Each is NULL or
     * ends with NULL. The topology must give the same. */
    const char *const *emits, *const *keys;

    /* What it returns is the `state` of the other hooks, and may be NULL. If it calls fail(), no
     * other hook is called. */
    void *(*open)(struct updraft_task *task);
    void (*close)(void *state);

    void (*consume)(void *state, struct updraft_task *task, const struct updraft_batch *batch);

    /* Emits up to a few thousand records. A bolt's is called once its input has ended. */
    enum updraft_step (*produce)(void *state, struct updraft_task *task);

    /* save() is called at each checkpoint. After a restart, restore() follows open() once for each
     * piece, and the input goes on from exactly there. It gets the piece's keys, with a time as its
     * text, or NULL; and its bytes, aligned to 8. commit() says that the last save() will not be
     * undone. */
    void (*save)(void *state, struct updraft_task *task);
    void (*restore)(void *state, struct updraft_task *task, const struct updraft_value *keys,
                    const void *bytes, size_t length);
    void (*commit)(void *state, struct updraft_task *task);
};

extern __attribute__((visibility("default"))) const struct updraft_plugin updraft_plugin;

#ifdef __cplusplus
}
#endif

#endif
