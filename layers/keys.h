/* Spells the feature ids of a layer's rows. One thread at a time. */
#pragma once

#include "layers/kind.h"

struct id_writer;

struct id_writer *id_writer_new(const struct layer *layer);
void id_writer_free(struct id_writer *writer); /* NULL is allowed. */

/* One for each row, valid until the next call. Each is followed by a NUL. */
const struct text *id_writer_write(struct id_writer *writer, const struct batch *batch);
