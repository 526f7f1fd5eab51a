/* Shapes as well-known text. */
#pragma once

#include "geo/shape.h"

/* For one thread at a time. */
struct wkt_writer;

struct wkt_writer *wkt_writer_new(void);
void wkt_writer_free(struct wkt_writer *writer); /* NULL is allowed. */

void wkt_write(struct wkt_writer *writer, GString *out, const struct shape *shape);
