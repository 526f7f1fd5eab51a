/* A named place that targets enter and leave, or a line that they cross. A zone never changes, so
 * threads may share it. */
#pragma once

#include "filter/filter.h"
#include "formats/features.h"

enum {
    ZONE_MOST_METRES = 21000000,
    ZONE_MOST_SECONDS = 1000000000,
};

struct zone_part {
    const struct shape *shape; /* A polygon, a line, or the centre of a circle. */
    double radius_m;
    const struct filter *filter; /* NULL if it is for every report. */
};

struct zone {
    char *name;
    double margin_m; /* These two are negative if it has none of its own. */
    int64_t dwell_ms;
    size_t part_count;
    struct zone_part *parts;
    struct text
        rows; /* The features that it is made of, as packed batches with its name for ids. */
    GSList *shapes, *filters;
};

struct zone *zone_share(struct zone *zone);
void zone_release(void *zone); /* NULL is allowed. */

/* From the `rows` of another. */
struct zone *zone_from_rows(struct text rows, struct error *error);
/* Appends its features as features_write() does, and returns how many there now are. */
size_t zone_write(GString *out, const struct zone *zone, size_t written);

/* For building one. A feature is a batch of one row, and its shape is taken over. */
struct zone *zone_new(struct text name);
bool zone_add_feature(struct zone *zone, const struct batch *feature, struct shape *shape,
                      struct error *error);
/* An empty text counts as missing. */
struct value feature_property(const struct batch *feature, const char *name);
