/* Runs a planned topology in child processes, and watches them. */
#pragma once

#include "topology/transport.h"

/* Something that runs beside the tasks in a process of its own: the web server. */
struct service {
    /* Returns when the board orders it to stop. */
    bool (*run)(void *context, const struct run *run, struct error *error);
    void *context;
    bool outlives_input; /* The run goes on after every task has finished. */
};

/* Returns when the tasks have finished, one has failed, or SIGINT or SIGTERM has ended the run, and
 * leaves no process behind. A signal drains an endless run and stops a service, which is success;
 * it cuts any other run short, and then ends this process too. Progress and the closing account of
 * records go to standard error. `service` may be NULL. The caller must have no other threads. */
bool supervise(const struct topology *topology, const struct service *service, struct error *error);
