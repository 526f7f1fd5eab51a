/* Learns which fields a bolt's input has. One may first appear in the last record, so only the end
 * of the input shows that a name is wrong; a live feed has no end, and so only gets a hint. */
#pragma once

#include "topology/component.h"

struct field_watch;

/* `wanted` are the names in question, ending with NULL. This is the bolt's `shared_bytes`. */
size_t field_watch_bytes(const char *const *wanted);
/* The names must outlive it. */
struct field_watch *field_watch_new(struct task *task, const char *const *wanted);
/* For one side of a bolt that has several watches. Its shared bytes follow `offset_bytes` others.
 */
struct field_watch *field_watch_new_of_side(struct task *task, const char *const *wanted,
                                            unsigned side, size_t offset_bytes);
void field_watch_free(struct field_watch *watch);

/* The parts whose core fields must be taken on trust. Unless the input is reports, the known fields
 * include those of id, t, lon, lat and geom that some record has. */
unsigned field_watch_trusted_parts(const struct field_watch *watch);

/* These two return the known fields, ending with NULL, when it is time to check: for a hint, and
 * for an error. Otherwise NULL. */
const char *const *field_watch_see(struct field_watch *watch, const struct batch *batch);
const char *const *field_watch_end(struct field_watch *watch);

/* In place of field_watch_end(), and as often as need be: the fields known so far, with the wanted
 * ones that other tasks have seen; or NULL if there is nothing to check. `is_final` says that no
 * task will see more, and that this one has had records to tell by. */
const char *const *field_watch_pool(struct field_watch *watch, bool *is_final);
