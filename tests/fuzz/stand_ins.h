/* The saved state of the grid and fence bolts, the Redis spout and the readers, without the tasks
 * round them. */
#pragma once

#include "topology/component.h"

enum {
    STAND_IN_CHECKPOINT = 1
};

struct stand_in {
    struct component component; /* Opened with no configuration or task. */
    /* Does what a task would once it has resumed, and leaves some state to save. */
    void (*work)(void *state);
};

extern const struct stand_in fence_stand_in, grid_stand_in, queue_stand_in;

/* Those of the fence's stand-in: one of each kind. */
const GPtrArray *stand_in_zones(void);

/* As the first of `task_count` tasks, restores what each of `old_count` tasks saved as `snapshot`,
 * and works. Returns the snapshot that it then saves, or NULL if it refused the old one. */
GBytes *stand_in_resume(const struct stand_in *stand_in, struct text snapshot, unsigned old_count,
                        unsigned task_count);

/* Restores a generation of a recall, and reads SBS and AIS messages that build on it. Returns what
 * it then remembers, or NULL if it refused the bytes. */
GBytes *stand_in_recall(unsigned generation, struct text saved);
