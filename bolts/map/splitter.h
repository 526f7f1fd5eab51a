/* Makes many values of one. */
#pragma once

#include "core/builder.h"

enum split_kind {
    SPLIT_WORDS,     /* Runs of letters and digits. */
    SPLIT_SEPARATED, /* What lies between separators, be it empty. */
    SPLIT_ELEMENTS,  /* Of a JSON array, also one in text. */
    SPLIT_KINDS,
};

struct splitter {
    enum split_kind kind;
    struct text separator;
    GString *room, *edges;
};

/* The separator, which is not empty, must outlive it. */
void splitter_init(struct splitter *splitter, enum split_kind kind, const char *separator);
void splitter_destroy(struct splitter *splitter);

/* Adds a row for each piece, in which only that field is set. Null has no pieces. */
void splitter_split(struct splitter *splitter, const struct value *whole, struct builder *builder,
                    size_t field);
