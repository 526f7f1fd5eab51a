/* What a program is told of its topology, in Storm's terms. */
#pragma once

#include "extensions/shell.h"
#include "topology/task_place.h"

/* Storm numbers tasks from 1. */
static inline unsigned storm_task_id(unsigned number) {
    return number + 1;
}

/* Appends the first message, as JSON. */
void handshake_write(GString *out, const struct shell_config *config, struct task_place place,
                     const char *pid_folder);

/* Appends the ids of the tasks that its tuples may reach, as a JSON list. */
void handshake_write_consumers(GString *out, struct task_place place);
