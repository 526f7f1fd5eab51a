/* Lists of field names from a bolt's options, and noticing a wrong name among them. The lists end
 * with NULL. */
#pragma once

#include "bolts/common/field_watch.h"
#include "core/names.h"

/* A name may be in double quotes, as in filters. The result is interned. */
const char *name_unquote(struct text text);

/* Adds those of an option that lists keys. Fails if one is there already, or if they are more than
 * a key table takes. */
bool names_add_keys(GPtrArray *list, const GPtrArray *option, struct error *error);

/* Fails for a name that no record has, listing the core fields of those parts and then `known`. */
bool field_refuse(const char *name, unsigned parts, const char *const *known, struct error *error);

/* If the records `are_filtered`, those left out may have had the field. It then turns such an error
 * into a warning, and returns true. */
bool field_excuse(bool are_filtered, struct error *error);

/* For describe(): fails, listing the known ones, if the input is known not to have one of them. */
bool named_fields_describe(const char *const *names, const struct inflow *inflow,
                           struct error *error);

/* The same for what a field watch has returned, which may be NULL. */
bool named_fields_check(const char *const *names, const char *const *known, unsigned parts,
                        struct error *error);

/* For produce() of a bolt that emits only then, so that no task emits the results of a wrong name.
 * STEP_FINISHED once all the names have been seen; until then, produce() returns what this does. */
enum step named_fields_settle(const char *const *names, struct field_watch *watch,
                              struct task *task, struct error *error);

/* Shows a batch to a watch for those names, and logs any hint. */
void named_fields_see(const char *const *names, struct field_watch *watch,
                      const struct batch *batch, const char *bolt_name);

/* These two are for a bolt with one task that reads the fields as in core/named_column.h, where a
 * point has no geom. This is for describe(), and also sets what the traits need for the watch. */
bool named_values_describe(const char *const *names, const struct inflow *inflow,
                           struct traits *traits, struct error *error);
/* Once the input has ended: fails if there were records and none had one of the fields, unless
 * field_excuse() lets it pass. */
bool named_values_end(const char *const *names, struct field_watch *watch, bool are_filtered,
                      struct error *error);
