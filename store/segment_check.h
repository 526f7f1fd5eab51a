/* Reads all of a segment, and checks that its blocks agree with its keys. */
#pragma once

#include "store/segment.h"

/* The segment has its blocks at hand. `tags` may be NULL; otherwise it starts zeroed, and is filled
 * as a sealed segment's are. */
bool segment_check(const struct segment *segment, uint64_t *tags, struct error *error);

/* Checks a segment that has its blocks, and writes its keys on the disk. Gives those, or NULL. */
GString *segment_write_keys(const char *folder, const struct segment *segment, struct error *error);
