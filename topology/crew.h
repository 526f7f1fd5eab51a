/* The child processes of one host's supervisor: starting them, noticing that one is dead or hung,
 * and ending them. */
#pragma once

#include "topology/worker.h"

struct crew;

/* `run` is copied into each child as it is when that child starts. `service` may be NULL. */
struct crew *crew_new(const struct run *run, const struct service *service, int64_t hung_after_ms);
void crew_free(struct crew *crew); /* NULL is allowed. */

/* Starts the process of a slot, unless it is running. */
bool crew_start(struct crew *crew, unsigned slot, struct error *error);
bool crew_is_running(const struct crew *crew, unsigned slot);
/* Kills a slot's process, if it is running, and waits for it. */
void crew_kill(struct crew *crew, unsigned slot);

struct casualty {
    unsigned slot;
    int signal;         /* That killed it, or 0. */
    struct error cause; /* ERROR_UNAVAILABLE if starting again may help. */
};

/* Gives the next slot that has failed, or whose process has died or hung, in which case it is gone
 * by now. Call it by `*wake_ms`, which it may bring forward. */
bool crew_find_casualty(struct crew *crew, struct casualty *casualty, int64_t *wake_ms);

/* Asks all to end, and kills those that do not. Returns false if one failed on the way out. */
bool crew_dismiss(struct crew *crew);
