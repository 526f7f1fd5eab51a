#pragma once

#include "bolts/join/config.h"

/* The configuration of both is a struct join_config. */
extern const struct component join_bolt, cross_bolt;

/* Those of a join, but for the right side's path. */
extern const struct option_spec join_bolt_options[];

/* Whether a join with no predicate reads the input of a side as plain records. It does unless the
 * input's name, or how it is read, filtered or used, shows that it has places. */
bool join_reads_plainly(const struct join_config *config, unsigned side, const char *input,
                        const struct read_options *read, const char *filter_text);
