/* Turns the INPUT operands of a command into spouts. */
#pragma once

#include "formats/read_options.h"
#include "topology/topology.h"

struct input_options {
    bool drains;
    bool peeks;          /* Not in the table: it only matters to a command that serves. */
    int64_t parallelism; /* Zero to suit the machine. */
    struct read_options read;
};

extern const struct option_spec input_option_table[];

enum input_use {
    INPUTS_ANSWERED,          /* The command answers a question, so it changes no queue. */
    INPUTS_ANSWERED_IN_ORDER, /* The same, and the records must keep their order. */
    INPUTS_SERVED,            /* Pipes are live feeds. */
};

/* Adds a spout for each queue or pipe, and for each run of files. `spouts` gets their nodes. */
bool inputs_add(struct topology *topology, const char *const *inputs,
                const struct input_options *options, enum input_use use, GPtrArray *spouts,
                struct error *error);

/* Whether a spout that inputs_add() made reads files that end. */
bool input_is_finished_file(const struct node *spout);

/* How many tasks a bolt that is keyed by id should have. */
unsigned inputs_bolt_parallelism(const struct input_options *options);
