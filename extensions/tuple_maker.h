/* Writes the records that reach a shell bolt as the tuples that its program subscribes to. */
#pragma once

#include "extensions/shell.h"

struct tuple_maker;

/* The part of the bolt's describe() that is about its input. */
bool tuple_maker_describe(const struct shell_config *config, const struct inflow *inflow,
                          struct traits *traits, struct error *error);

/* NULL if the bolt's options do not suit its sources. */
struct tuple_maker *tuple_maker_new(const struct shell_config *config, struct task *task,
                                    struct error *error);
void tuple_maker_free(struct tuple_maker *maker);

/* In consume(), before any of the batch's rows. */
void tuple_maker_meet(struct tuple_maker *maker, const struct batch *batch);

struct tuple {
    struct text origin; /* The members comp, stream and task, as JSON. */
    struct text values; /* A JSON array. */
};

/* False if the program does not subscribe to the row. The tuple lasts until the next call. */
bool tuple_maker_write(struct tuple_maker *maker, size_t row, struct tuple *tuple);

/* Once the input has ended: fails if no record had one of the fields that the options name. */
bool tuple_maker_end(struct tuple_maker *maker, struct error *error);
