/* Runs a planned topology, or one host's part of it, in child processes, and keeps it running. */
#pragma once

#include "topology/worker.h"

struct supervisor_options {
    const char *data;
    int64_t checkpoint_interval_ms, hung_after_ms;
    const char *host, *key_path; /* For a topology with several hosts. */
};

/* The options of the commands that keep running; the table has no host or key. */
extern const struct option_spec supervisor_option_table[];

/* Returns when the tasks have finished, one has failed for good, or SIGINT or SIGTERM has ended the
 * run, and leaves no process behind. A signal drains an endless run and stops a service, which is
 * success; it cuts any other run short, and then ends this process too. Progress and the closing
 * account of records go to standard error.
 *
 * Without `options` there are no checkpoints: after a crash the run starts over. `service` may be
 * NULL too, and runs only on the first host. The caller must have no other threads. */
bool supervise(const struct topology *topology, const struct supervisor_options *options,
               const struct service *service, struct error *error);
