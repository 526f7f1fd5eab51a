/* How far the event log has got, and the consumers that tasks deliver it to. */
#pragma once

#include "store/event_files.h"
#include "web/server.h"

struct consumer_status {
    const char *name;
    uint64_t delivered, backlog, missed, failures;
    bool is_failing;
};

/* An array of struct consumer_status, which the caller frees. */
GArray *consumers_list(const struct server *server, struct event_place *head);
