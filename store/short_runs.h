/* Targets with few reports share a block, so a scan that goes from id to id would decode it for
 * each of them. This keeps the reports of the ids that come soon, without their fields. */
#pragma once

#include "store/by_target.h"
#include "store/candidates.h"

struct short_runs;

/* The view must outlive it. */
struct short_runs *short_runs_new(const struct history_view *view, unsigned parts);
void short_runs_free(struct short_runs *runs); /* NULL is allowed. */

/* Whether it has the target's reports from that block, which is a shared one. */
bool short_runs_have(const struct short_runs *runs, struct target_block which);
/* Takes them from the open block, and those of the targets that follow. */
bool short_runs_take(struct short_runs *runs, struct target_block which,
                     struct block_reader *reader, uint8_t source, struct error *error);
void short_runs_append(const struct short_runs *runs, struct target_block which,
                       struct builder *out);
