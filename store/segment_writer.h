/* Builds one segment in memory. */
#pragma once

#include "store/by_target.h"
#include "store/segment.h"

struct segment_writer;

/* The block writer must outlive it, and may serve others too. */
struct segment_writer *segment_writer_new(int32_t week, struct block_writer *blocks);
void segment_writer_free(void *writer);

/* Adds all of a target's rows of this week. Targets come in order of id, and the batch is ordered
 * as by order_by_target(). */
void segment_writer_add(struct segment_writer *writer, const struct batch *batch,
                        struct target_run run);
/* Must be called before the batch changes. */
void segment_writer_leave_batch(struct segment_writer *writer);

/* Writes the file, and waits until it is on the disk. The facts lack `order` and `written_ms`. With
 * no rows, there is no file. */
bool segment_writer_finish(struct segment_writer *writer, const char *folder,
                           struct segment_facts *facts, struct error *error);
