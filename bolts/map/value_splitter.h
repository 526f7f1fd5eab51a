/* Makes many values of one. */
#pragma once

#include "core/builder.h"

enum split_kind {
    SPLIT_WORDS,     /* Runs of letters and digits. */
    SPLIT_SEPARATED, /* What lies between separators, be it empty. */
    SPLIT_ELEMENTS,  /* Of a JSON array, also one in text. */
    SPLIT_KINDS,
};

struct value_splitter {
    enum split_kind kind;
    struct text separator;
    GString *room, *edges;
};

/* The separator, which is not empty, must outlive it. */
void value_splitter_init(struct value_splitter *splitter, enum split_kind kind,
                         const char *separator);
void value_splitter_destroy(struct value_splitter *splitter);

/* Adds a row for each piece, in which only that field is set. Null has no pieces. */
void value_splitter_split(struct value_splitter *splitter, const struct value *whole,
                          struct builder *builder, size_t field);
