/* Runs a cogroup. Records wait until their window closes or the input ends, and are then grouped:
 * all at once if the groups fit in memory, and otherwise a bucket at a time. */
#pragma once

#include "bolts/join/cogroups.h"

struct cogroup_config {
    struct join_keys keys; /* Without the window. */
    GPtrArray *aggregate_texts[MOST_SIDES];
    int64_t lateness_ms;
    size_t memory_bytes;
    struct group_plan plan;
    GStrv named[MOST_SIDES]; /* The fields that the options read. */
    GPtrArray *other_fields; /* Those of a result that are not core fields. */
};

/* A component's hooks. */
void *grouper_open(const void *config, struct task *task, struct error *error);
void grouper_close(void *state);
bool grouper_consume(void *state, const struct batch *batch, struct error *error);
void grouper_advance(void *state, struct stream_time time);
enum step grouper_catch_up(void *state, struct error *error);
void grouper_save(void *state, struct snapshot *snapshot);
bool grouper_restore(void *state, struct piece piece, struct error *error);
