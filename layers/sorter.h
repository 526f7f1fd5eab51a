/* Puts the features of a scan in the order that its query asks for, in bounded memory. */
#pragma once

#include "layers/layer.h"

struct sorter;

/* The order is as in a query, and must outlive the sorter. NULL on failure. */
struct sorter *sorter_new(const char *const *order, struct error *error);
void sorter_free(struct sorter *sorter); /* NULL is allowed. */

const char *const *sorter_fields(const struct sorter *sorter); /* They end with NULL. */
size_t sorter_bytes(const struct sorter *sorter);

bool sorter_add(struct sorter *sorter, const struct batch *batch, struct error *error);
/* After the last of those: a bounded piece of work, which sets the batch only if it has rows. */
enum step sorter_next(struct sorter *sorter, const struct batch **batch, struct error *error);
