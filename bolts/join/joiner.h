/* A way to match left records against a right side that is whole. gate.h calls these in order. */
#pragma once

#include "bolts/join/config.h"

struct joiner {
    void *(*open)(const struct join_config *config, struct task *task);
    void (*close)(void *state);

    bool (*take_right)(void *state, const struct batch *batch, struct error *error);
    bool (*end_right)(void *state, struct error *error);

    /* The batch stays valid until emit_some() has returned false. */
    bool (*take_left)(void *state, const struct batch *batch, struct error *error);
    /* Emits at most one batch. True if there may be more. */
    bool (*emit_some)(void *state);

    /* As a component's produce(). */
    enum step (*finish)(void *state, struct error *error);
};
