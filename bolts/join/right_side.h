/* The side of a join that is held in memory. It never changes, so tasks share it. */
#pragma once

#include "bolts/join/keys.h"
#include "formats/read_options.h"
#include "geo/shape.h"
#include "store/sort.h"

struct right_options {
    const char *path; /* A file or a data directory; NULL for a stream. */
    const char *filter, *prefix;
    const char *fields; /* Those to keep, with commas between; or NULL for all. */
    bool keeps_geometry;
    struct read_options read;
    const struct join_keys *keys; /* Not in the table. NULL unless features are to have keys. */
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
    uint32_t key;
};

struct right_side {
    GArray *features, *cells;
    GPtrArray *names;         /* With their prefix, and ending with NULL. */
    char *geometry_name;      /* It is among them only if the geometry is kept. */
    GHashTable *name_indexes; /* Name to index plus one. */
    GStringChunk *texts;
    struct key_table *keys; /* Or NULL. */
};

/* With no `wants_fields`, features have no cells. NULL on failure. */
struct right_side *right_side_load(const struct right_options *options, bool wants_fields,
                                   struct error *error);
/* The same for the records of a stream, which have all been added to a sort. */
struct right_side *right_side_gather(const struct right_options *options, bool wants_fields,
                                     struct sort *records, struct error *error);
void right_side_free(struct right_side *right); /* NULL is allowed. */

/* As key_table_find(), for a side that has keys. */
void right_side_find_keys(const struct right_side *right, const struct batch *left,
                          const char *const *names, uint32_t *keys);

/* As a pair's right_lon or right_lat. */
static inline struct value degrees_value(int32_t degrees_e7) {
    return value_trim_zeros(value_decimal(degrees_e7, DEGREE_PLACES));
}

static inline size_t right_count(const struct right_side *right) {
    return right->features->len;
}

static inline const struct right_feature *right_feature(const struct right_side *right,
                                                        size_t number) {
    return &g_array_index(right->features, struct right_feature, number);
}
