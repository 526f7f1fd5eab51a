/* Where reports go: they are gathered into batches, encoded, and written to a file or a queue. */
#pragma once

#include "sim/flight.h"

enum outlet_format {
    OUTLET_AUTO, /* Packed for a file named *.packed, else JSON lines. */
    OUTLET_JSONL,
    OUTLET_PACKED,
};

struct destination {
    const char *path; /* Or NULL, with a queue. "-" is standard output. */
    struct redis_address queue;
};

struct outlet_options {
    struct destination to;
    int format;
    int64_t batch_rows; /* The most reports in one queue entry or packed batch. */
};

/* An option parser: a path or a Redis URL into a struct destination. */
bool destination_parse(const char *text, void *destination, struct error *error);

struct report {
    struct text id; /* Eight bytes must be readable at its start. */
    int64_t time_ms;
    struct flight_state state;
    bool is_end;
};

struct outlet;

/* A live outlet's file can be followed as it grows. Any other appears when it is finished. */
struct outlet *outlet_open(const struct outlet_options *options, bool is_live, struct error *error);
void outlet_free(struct outlet *outlet); /* NULL is allowed. */

bool outlet_add(struct outlet *outlet, const struct report *report, struct error *error);
/* Sends what has been added. */
bool outlet_flush(struct outlet *outlet, struct error *error);
bool outlet_finish(struct outlet *outlet, struct error *error);
