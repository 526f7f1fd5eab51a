/* Whether separate runs, each with a part of the input, give the results of one run between them.
 * The nodes of a cluster ask that, and so does Spark. */
#pragma once

#include "topology/topology.h"

/* What each run has of a node's output. */
enum split {
    SPLIT_COPIED = 1, /* All of it, which comes from a file. */
    SPLIT_BY_ID,
    SPLIT_ANYHOW,
    SPLIT_GATHERED, /* One more run gathers it, as with the event log. */
};

/* `splits` has one for each node of a planned topology. From those before the bolt, this works out
 * its own, or fails and says why its results would differ. */
bool split_follow(const struct topology *topology, const struct node *bolt, enum split *splits,
                  struct error *error);

/* Adds a line that says how its piped input can be split, if it has any. What the runs write to
 * standard output is taken together. */
void split_print(const struct topology *topology, GString *out);
