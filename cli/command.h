/* A command is one const descriptor. main() parses its options and prints its help. */
#pragma once

#include "core/options.h"

struct invocation {
    const struct command *command;
    void *config;
    const char *const *operands; /* They end with NULL. */
    const GArray *settings;      /* The flags that were given, each as a struct setting. */
};

struct command {
    const char *name;
    const char *operands; /* For the usage line, such as "INPUT...". */
    size_t fewest_operands, most_operands;
    const char *summary;
    const struct option_spec *options;
    size_t config_size;
    bool (*run)(const struct invocation *invocation, struct error *error);
};

extern const struct command backup_command, restore_command, check_command, compact_command,
    demo_command, events_command, fences_command, import_command, join_command, keygen_command,
    outline_command, proximity_command, run_command, send_command, serve_command, sim_command,
    sync_command, verify_command;
