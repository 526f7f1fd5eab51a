/* What a topology file says of users' code, so that it can be planned without running that code. */
#pragma once

#include "topology/component.h"

/* The field that tells records apart once there are several streams. */
#define STREAM_FIELD "stream"
#define DEFAULT_STREAM "default"

struct declared_stream {
    char *name;
    GStrv fields;
};

/* It comes first in a component's configuration. The arrays are of text, as options leave them. */
struct declaration {
    GPtrArray *emits, *settings;
    GPtrArray *keys, *more_streams; /* NULL where there is no such option. */
    bool keeps_input;

    /* Worked out by declaration_prepare(): */
    GArray *streams; /* Of struct declared_stream, the default one first. */
    GStrv key_names;
    unsigned parts;          /* Of what it emits. */
    GPtrArray *other_fields; /* Those that take no core role. */
};

#define EMITS_OPTION                                                                               \
    {                                                                                              \
        "emits", OPTION_TEXTS, offsetof(struct declaration, emits),                                \
            .placeholder = "FIELD",                                                                \
            .help = "The fields that it emits, in order. With lon and lat, they make reports."     \
    }
#define KEYS_OPTION                                                                                \
    {                                                                                              \
        "keys", OPTION_TEXTS, offsetof(struct declaration, keys),                                  \
            .placeholder = "FIELD",                                                                \
            .help = "Records with equal values of these reach the same task."                      \
    }

/* A bolt's one side. With it, each stream brings its core fields even if another has none. */
extern const char *const declaration_sides[];

/* A component's prepare() and release(). */
bool declaration_prepare(void *config, struct error *error);
void declaration_release(void *config);

/* Sets what it gives, and its keys. `code` names the code, and so what its state is good for. */
void declaration_describe(const struct declaration *declaration, const char *code,
                          const struct inflow *inflow, struct traits *traits);

/* The value of NAME=VALUE among its settings, or NULL. */
const char *declaration_setting(const struct declaration *declaration, const char *name);

/* A copy of an option's texts that ends with NULL. `texts` may be NULL. */
GStrv texts_to_list(const GPtrArray *texts);
