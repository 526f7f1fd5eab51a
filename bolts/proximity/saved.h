/* The trails and pairs of a proximity task in a checkpoint. */
#pragma once

#include "bolts/proximity/traffic.h"

/* Stored, in place of the pieces of fences. */
enum {
    PIECE_FIXES = PIECE_TARGETS,
    PIECE_PAIRS = PIECE_VISITS,
};

void traffic_save(const struct traffic *traffic, struct snapshot *snapshot);
/* For those two kinds, in the order in which they were saved. */
bool traffic_restore(struct traffic *traffic, struct piece piece, struct error *error);
