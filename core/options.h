/* Option tables. One table per command, spout or bolt drives command lines, topology files,
 * --help and the reference page. A name such as input_format is --input-format on a command line.
 * A table ends with a zeroed row. */
#pragma once

#include "core/error.h"

#include <glib.h>
#include <stddef.h>
#include <stdint.h>

enum option_type {
    OPTION_END,
    OPTION_FLAG,    /* bool */
    OPTION_INTEGER, /* int64_t from min to max */
    OPTION_REAL,    /* double from min to max */
    OPTION_TEXT,    /* const char *, which lives for ever; NULL unless given */
    OPTION_TEXTS,   /* GPtrArray * of such text; each use adds one */
    OPTION_CHOICE,  /* int, an index into choices */
    OPTION_CUSTOM,  /* whatever parse() writes */
    OPTION_GROUP,   /* a struct with a table of its own, whose rows count as this table's */
};

struct option_spec {
    const char *name;
    enum option_type type;
    size_t offset;            /* Of the value in the configuration struct. */
    const char *placeholder;  /* Stands for the value in help. */
    const char *default_text; /* Without one, the value stays zero unless given. */
    bool required;
    bool is_local; /* It may differ among the nodes of a cluster. A group passes that on. */
    int64_t min, max;
    const char *const *choices; /* Ends with NULL. */
    /* On failure the message says what the value must be. */
    bool (*parse)(const char *text, void *value, struct error *error);
    /* Optional, for help and completion: all that parse() takes, ending with NULL. */
    const char *const *(*list_values)(void);
    const struct option_spec *group;
    const char *help;
};

/* A table with its groups unfolded: an array of struct option_spec. */
GArray *options_flatten(const struct option_spec *table);

/* Applies the defaults to a zeroed configuration. Release it with options_clear(). */
void options_init(const struct option_spec *table, void *config);
void options_clear(const struct option_spec *table, void *config);

/* Sets one option of a flattened table from text. The error names the value and what would be
 * valid, but not the option. */
bool option_set(const struct option_spec *spec, void *config, const char *text,
                struct error *error);

/* As option_set(), with only a parser. */
bool option_parse(bool (*parse)(const char *text, void *value, struct error *error),
                  const char *text, void *value, struct error *error);

/* As choice_find(), among the names of a flattened table. */
bool option_find(const GArray *flat, const char *name, int *index, struct error *error);

/* An option as it was given. The strings live for ever. */
struct setting {
    const char *name, *text;
    bool is_file;
};

GArray *settings_new(void);
/* Adds one unless the option is local. `owner` is the id of a spout or bolt, or empty. */
void settings_note(GArray *settings, const char *owner, const struct option_spec *spec,
                   const char *text);

/* Finds `text` among choices, which end with NULL. On failure the error lists them. */
bool choice_find(const char *const *choices, const char *text, int *index, struct error *error);
