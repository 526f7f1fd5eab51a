/* Notices a field that the options name but no record of its side has, which would otherwise just
 * match nothing. Only the end of the input proves that; a live side gets a hint. */
#pragma once

#include "bolts/join/keys.h"

struct name_watch;

/* `names` has a list for each side. This is how many of the bolt's `shared_bytes` the watch takes.
 */
size_t name_watch_bytes(const GStrv *names);

/* For describe(): fails if the side is known to lack one. */
bool name_watch_describe(const GStrv *names, unsigned side, struct side_inflow inflow,
                         struct error *error);

/* The names must outlive it. Its shared bytes follow `offset_bytes` of the bolt's own. */
struct name_watch *name_watch_new(struct task *task, const GStrv *names, size_t offset_bytes);
void name_watch_free(struct name_watch *watch);

void name_watch_see(struct name_watch *watch, unsigned side, const struct batch *batch);
/* Once the input has ended. Only the last task to call it for a side can fail, and only the first
 * time. */
bool name_watch_end(struct name_watch *watch, bool is_left_filtered, struct error *error);
