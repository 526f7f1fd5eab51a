/* Which of a record's fields is its id, time, longitude and latitude, going by their names. */
#pragma once

#include "core/batch.h"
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

/* Whether a name is taken in records with these parts, and so belongs to no ordinary field. */
bool name_is_core(const char *name, unsigned parts);

/* Which core field a name means in such records, or else ROLE_END. */
enum role role_of_core_name(const char *name, unsigned parts);

/* For an error about a wrong name: "the known ones are", the core fields of those parts, and as
 * many of `known`, which end with NULL, as leave room for the rest of it. The caller frees it. */
char *known_fields_phrase(unsigned parts, const char *const *known);

/* Reports always show id, t, lon and lat; plain records only what some of them have. */
bool batch_shows_core_field(const struct batch *batch, enum role role);

/* False unless they are a longitude and a latitude. */
static inline bool point_read(const struct value *lon, const struct value *lat,
                              struct point *point) {
    int64_t lon_e7, lat_e7;
    if (!value_rescale(lon, DEGREE_PLACES, &lon_e7) ||
        !value_rescale(lat, DEGREE_PLACES, &lat_e7) || !coordinates_are_valid(lon_e7, lat_e7))
        return false;
    *point = (struct point){(int32_t)lon_e7, (int32_t)lat_e7};
    return true;
}

static inline unsigned role_part(enum role role) {
    return role < ROLE_LON ? PART_TRACK : PART_POINT;
}

extern const char *const role_flags[ROLE_COUNT]; /* The option that names each role's field. */
extern const char *const role_own_names[ROLE_COUNT];
