/* A bolt's outpost in each task that feeds it. It boils batches down before they are grouped and
 * sent, and the bolt tells what it has made from other input by task_input_is_combined(). */
#pragma once

#include "topology/component.h"

enum {
    COMBINERS_SHARE = 4 /* They get one part in this many of their bolt's memory budget. */
};

struct combiner {
    /* The configuration and the facts are the bolt's. `senders` tasks get a combiner. */
    void *(*open)(const void *config, const struct task_facts *facts, unsigned senders);
    void (*close)(void *state);

    /* Takes the batch in and returns NULL, or returns it, or some of its fields, to be sent on. */
    const struct batch *(*add)(void *state, const struct batch *batch);

    /* The next batch of its own making, with the fields that the stream is grouped by; or NULL. It
     * is called until NULL after each add(), and with `must_empty` before a checkpoint and at the
     * end. Stream time may overtake what it keeps. */
    const struct batch *(*take)(void *state, bool must_empty);
};
