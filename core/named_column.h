/* Any field of a batch as a column, be it a core field or not, so that one loop serves them all. */
#pragma once

#include "core/batch.h"

/* A zeroed one is ready, and may be used for batch after batch. */
struct named_column {
    struct column made;
    size_t room;
};

void named_column_destroy(struct named_column *named);

/* The names id, t, lon and lat mean core fields if the batch has their part. The time is tagged
 * VALUE_INSTANT, and a field that the batch lacks is absent in every row. The column lasts as long
 * as the batch, or until the next call. */
const struct column *named_column_read(struct named_column *named, const struct batch *batch,
                                       const char *name);

/* The same for one value. */
struct value named_value(const struct batch *batch, const char *name, size_t row);

/* The parts that a bolt needs to read those fields, which end with NULL, from input that has
 * `offered`. */
unsigned named_columns_parts(const char *const *names, unsigned offered);
