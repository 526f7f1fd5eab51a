/* Which of a record's fields is its id, time, longitude and latitude, going by their names. */
#pragma once

#include "formats/read_options.h"

struct role_claim {
    enum role role;   /* ROLE_COUNT if the name suggests none. */
    int strength;     /* Of several claims to a role, the strongest wins. */
    bool is_own_name; /* Exactly Updraft's name for the role. */
    bool is_named;    /* By an option. */
};

enum {
    STRENGTH_OWN_FORM = 1000 /* Of an own name, in a record in Updraft's own form. */
};

/* Of a core field that a reader has worked out. Only an id gives way, to one that an option names.
 */
struct role_claim role_claim_of_reader(enum role role);

/* Letter case, spacing, punctuation and a unit in brackets make no difference. */
struct role_claim role_claim_of(const char *name, const struct read_options *options);

extern const char *const role_flags[ROLE_COUNT]; /* The option that names each role's field. */
extern const char *const role_own_names[ROLE_COUNT];
