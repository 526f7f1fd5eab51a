/* Updraft's own functions of text, numbers and times, which docs/map.md lists. */
#pragma once

#include "filter/datum.h"

struct call {
    const struct datum *arguments;
    size_t count;
    GString *room; /* Empty, for the result's text. */
};

struct scalar_function {
    const char *name;
    size_t least, most;    /* Arguments. */
    enum datum_kind gives; /* DATUM_NULL if that depends on its arguments. */
    /* Null if an argument is of no use. */
    struct datum (*apply)(const struct call *call);
    /* Optional. What a literal argument should have been, or NULL if it will do. */
    const char *(*check)(size_t index, const struct datum *literal);
};

extern const struct scalar_function scalar_functions[]; /* It ends with a zeroed row. */
