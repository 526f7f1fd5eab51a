/* Appends records to the event log of a data directory. They are numbered as they are added, but
 * readers see them only once they are published. A log has one writer. */
#pragma once

#include "core/batch.h"
#include "store/event_files.h"
#include "store/retention.h"

struct event_writer;

/* Publishes all up to `committed`, which may be zeroed, and drops whatever else is unpublished. */
struct event_writer *event_writer_open(const char *data_folder, bool syncs,
                                       struct retention retention, struct event_place committed,
                                       struct error *error);
void event_writer_close(struct event_writer *writer); /* NULL is allowed. */

/* The place after all that has been added. */
struct event_place event_writer_end(const struct event_writer *writer);

/* The batch has PART_REPORT or only PART_FIELDS, the same each time. If this or the next fails with
 * ERROR_IO, as on a full disk, the records wait in memory for another flush. After any other
 * failure the writer is of no further use. */
bool event_writer_add(struct event_writer *writer, const struct batch *batch, struct error *error);
/* Writes all that has been added, and if it `syncs`, waits until that is on the disk. */
bool event_writer_flush(struct event_writer *writer, struct error *error);

/* `number` was the end at some flush. One that is already published changes nothing. */
bool event_writer_publish(struct event_writer *writer, uint64_t number, struct error *error);

/* Deletes the oldest published segments, as the retention asks. It is cheap to call often. */
void event_writer_tidy(struct event_writer *writer);
