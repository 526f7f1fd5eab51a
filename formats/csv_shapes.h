/* The rows of a table that has a column of WKT, or four for the sides of a box. */
#pragma once

#include "formats/intake.h"

struct csv_shapes;

/* NULL if the columns, at most LIMIT_FIELDS, are not those of such a table. `problem` is changed
 * only if they are, but cannot be used. */
struct csv_shapes *csv_shapes_new(struct intake *intake, struct field_name *const *names,
                                  size_t count, struct error *problem);
void csv_shapes_free(struct csv_shapes *shapes); /* NULL is allowed. */

/* Hands in a row, which has a cell for each column. */
void csv_shapes_take(struct csv_shapes *shapes, const struct text *cells, char delimiter,
                     struct text record);
