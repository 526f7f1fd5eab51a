/* Which records a command, a request or a component is about. */
#pragma once

#include "core/options.h"
#include "filter/filter.h"

/* Each may be NULL. */
struct selection {
    const char *filter, *from, *until;
    const char *narrowing;           /* More CQL. Only code sets it, and what follows. */
    const char *const *other_fields; /* That other inputs have, ending with NULL. */
    bool trusts_names;               /* This input need not show every field. */
};

extern const struct option_spec selection_option_table[];

static inline bool selection_is_all(const struct selection *selection) {
    return !selection->filter && !selection->from && !selection->until && !selection->narrowing;
}

/* `*filter` is NULL if it selects everything. */
bool selection_compile(const struct selection *selection, struct filter **filter,
                       struct error *error);

/* As filter_check_fields_of(), for what the selection compiled to. */
bool selection_check_fields(const struct selection *selection, const struct filter *filter,
                            unsigned parts, const char *const *known, struct error *error);

/* An option parser: a time as in a report, in UTC unless it has a zone, into an int64_t. */
bool instant_parse(const char *text, void *time_ms, struct error *error);
