#pragma once

#include "store/zone.h"

struct zone_options {
    const char *name_field, *filter; /* Each may be NULL. */
    double radius_m;                 /* Of points that have none. */

    /* Only code sets these. */
    const char *name;    /* Of the one zone that all the features make. */
    bool needs_names;    /* A feature is not named by its index. */
    size_t most_bytes;   /* Of all the features, or zero. */
    GPtrArray *warnings; /* As for a feature_visitor. */
};

extern const struct option_spec zone_option_table[];

/* Returns an array of zones, or NULL. Features of one name are one zone. It closes the source. */
GPtrArray *zones_read(struct source *source, const struct zone_options *options,
                      struct error *error);
