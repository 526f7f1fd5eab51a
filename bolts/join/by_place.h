/* The spatial join: it holds the whole right side in memory, as features. */
#pragma once

#include "bolts/join/joiner.h"

extern const struct joiner by_place_joiner;

/* Loads the right side, if that is a file. */
bool by_place_prepare(struct join_config *config, struct error *error);

/* Fails unless the computed fields can do with the `left` ones, which end with NULL. */
bool by_place_check_fields(const struct join_config *config, const struct right_side *right,
                           const char *const *left, struct error *error);
