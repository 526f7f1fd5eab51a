/* Reads the published events of a log in order, a batch at a time, while it is being written. It
 * holds one frame in memory and no file open. One thread at a time. */
#pragma once

#include "core/batch.h"
#include "store/event_files.h"

struct filter;
struct event_reader;

/* Starts after the event of that number. The filter may be NULL, and must outlive the reader. */
struct event_reader *event_reader_new(const char *data_folder, uint64_t after,
                                      const struct filter *filter);
void event_reader_free(struct event_reader *reader); /* NULL is allowed. */
typedef struct event_reader owned_event_reader;      /* For g_autoptr(). */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(owned_event_reader, event_reader_free)

/* All events up to this number have been given, or did not meet the filter. */
uint64_t event_reader_place(const struct event_reader *reader);

struct event_run {
    /* Its first field is EVENT_NUMBER_FIELD. It is empty if the filter let none through, and NULL
     * once the reader has caught up. It is valid until the next call. */
    const struct batch *batch;
    /* If not zero, so many events are gone, and the batch is one record that says so, whatever the
     * filter. It has the number of the last of them. Damage is also logged. */
    uint64_t missing;
    bool is_damage;
};

/* Gives up to `most_rows` events, out of one frame. After a failure it may be tried again. */
bool event_reader_next(struct event_reader *reader, size_t most_rows, struct event_run *run,
                       struct error *error);

static inline uint64_t event_number(const struct batch *batch, size_t row) {
    return batch->fields[0].cells[row];
}
