/* The side of a join that is held in memory. It never changes, so tasks share it. */
#pragma once

#include "core/batch.h"
#include "formats/read_options.h"
#include "geo/shape.h"

struct right_options {
    const char *path; /* A file of features, or a data directory. */
    const char *filter, *prefix;
    const char *fields; /* Those to keep, with commas between; or NULL for all. */
    bool keeps_geometry;
    struct read_options read;
};

/* All but the path. */
extern const struct option_spec right_option_table[];

/* Features have few of all the fields that there are, as with OpenStreetMap's tags. */
struct right_cell {
    uint32_t name;      /* An index into the names. */
    struct value value; /* Ready for builder_set(). */
};

struct right_feature {
    struct shape *shape;
    double radius_m; /* Zero unless it is a circle. */
    size_t first_cell, cell_count, text_bytes;
};

struct right_side {
    GArray *features, *cells;
    GPtrArray *names;         /* With their prefix, and ending with NULL. */
    char *geometry_name;      /* It is among them only if the geometry is kept. */
    GHashTable *name_indexes; /* Name to index plus one. */
    GStringChunk *texts;
};

/* With no `wants_fields`, features have no cells. NULL on failure. */
struct right_side *right_side_load(const struct right_options *options, bool wants_fields,
                                   struct error *error);
void right_side_free(struct right_side *right); /* NULL is allowed. */

static inline size_t right_count(const struct right_side *right) {
    return right->features->len;
}

static inline const struct right_feature *right_feature(const struct right_side *right,
                                                        size_t number) {
    return &g_array_index(right->features, struct right_feature, number);
}
