/* Runs a program that speaks Apache Storm's multilang protocol as a spout or a bolt. */
#pragma once

#include "extensions/declaration.h"

struct shell_config {
    struct declaration declaration;
    GPtrArray *command;
    const char *folder;
    int64_t timeout_ms, max_pending;

    /* A bolt's: */
    GPtrArray *fields, *inputs;
    int64_t tick_ms;
    bool acks;

    /* A spout's: */
    int64_t end_after_ms, ahead;
    bool activates;
};

extern const struct component shell_spout, shell_bolt;
