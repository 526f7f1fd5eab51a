/* Asks all the tasks of a bolt something, on the control channel. It waits, so it is for the
 * server's pool. */
#pragma once

#include "topology/run.h"

/* Returns each task's reply as GBytes, aligned to 8, or NULL if they do not all answer in time.
 * While tasks recover, their state is older than answers that have been given, so it waits for
 * that. */
GPtrArray *inquire(const struct run *run, const struct node *node, struct text request,
                   struct error *error);

/* For several rounds over the same connections, on one thread. */
struct inquiry;

struct inquiry *inquiry_new(const struct run *run, const struct node *node);
void inquiry_free(struct inquiry *inquiry);
/* As inquire(), with a request for each task. Tasks may have restarted since the last round. */
GPtrArray *inquiry_ask(struct inquiry *inquiry, const struct text *requests, struct error *error);

static inline struct text reply_text(const GPtrArray *replies, size_t task) {
    size_t length;
    const char *bytes = g_bytes_get_data(replies->pdata[task], &length);
    return (struct text){length ? bytes : "", length};
}
