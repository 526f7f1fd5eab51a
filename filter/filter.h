/* A condition on records: one tree, whichever language it was written in. docs/filters.md gives the
 * languages and their meaning. A filter never changes, so threads may share it. */
#pragma once

#include "core/batch.h"
#include "core/error.h"
#include "geo/box.h"

struct filter;
struct shape;

/* CQL2 text, with ECQL's spellings, or CQL2 JSON. NULL on failure, with an ERROR_CONFIG that points
 * at its place. */
struct filter *filter_parse(struct text text, struct error *error);
/* Takes over both, either of which may be NULL. */
struct filter *filter_and(struct filter *a, struct filter *b);
/* Parses one more condition into `*filter`, which may be NULL and stays the caller's on failure. */
bool filter_add(struct filter **filter, const char *text, struct error *error);
/* The same filter, for one more holder to free or hand on. NULL is allowed. */
struct filter *filter_share(const struct filter *filter);
void filter_free(struct filter *filter); /* NULL is allowed. */

/* The parts of a batch that it reads, not counting a GEOMETRY_FIELD. */
unsigned filter_parts(const struct filter *filter);
/* Those of `offered` that it needs. Where one is lacking, its names are ordinary fields. */
unsigned filter_parts_of(const struct filter *filter, unsigned offered);
bool filter_reads_id(const struct filter *filter);
/* Whether it looks at `geom`, and so at a GEOMETRY_FIELD if batches have one. */
bool filter_reads_geometry(const struct filter *filter);
/* The properties that it names but id, t, lon, lat and geom; once each, ending with NULL. */
const char *const *filter_fields(const struct filter *filter);
/* Fails, pointing at the property and listing the known ones, unless each of filter_fields() is
 * among `known`, which end with NULL. */
bool filter_check_fields(const struct filter *filter, const char *const *known,
                         struct error *error);
/* The same for records that need not be reports: the core fields of parts that they lack must be
 * among `known` too. */
bool filter_check_fields_of(const struct filter *filter, unsigned parts, const char *const *known,
                            struct error *error);

enum {
    FILTER_MOST_BOXES = 8
};

/* Limits that every point which meets a filter lies within, for an index to go by. They include
 * their ends, and allow for a geometry that is more exact than its point. */
struct filter_bounds {
    size_t box_count;                    /* Zero if nothing can match. */
    struct box boxes[FILTER_MOST_BOXES]; /* They may be flat or overlap. None crosses 180. */
    int64_t first_ms, last_ms;           /* For timed records. None matches if first > last. */
    bool allows_untimed;
    const char *const *ids; /* NULL for any; else in strcmp() order, once each, ending with NULL. */
};

/* The ids are the filter's. With a NULL filter, the bounds hold everything. */
struct filter_bounds filter_bounds(const struct filter *filter);
/* Those that hold for shapes too. They set no limit on place, since a shape may meet two boxes that
 * no point does. */
struct filter_bounds filter_shape_bounds(const struct filter *filter);

/* What is known of some points without reading them. */
struct filter_region {
    struct box box;            /* With its edges. It may be flat, and does not cross 180. */
    int64_t first_ms, last_ms; /* Both TIME_NONE if all are untimed; else all are timed. */
    struct text id;            /* That all have. NULL bytes if that is not known. */
};

enum filter_verdict {
    FILTER_NONE,
    FILTER_SOME, /* Or it cannot tell. */
    FILTER_ALL,
};

/* For how many geometries of any type within a box a filter, or NULL, would be true, whatever their
 * fields. `shape` is NULL, or the only one in question. */
enum filter_verdict filter_judge_shapes(const struct filter *filter, struct box bounds,
                                        const struct shape *shape);

/* One thread's means of applying a filter, which must outlive it. */
struct evaluator;

struct evaluator *evaluator_new(const struct filter *filter);
void evaluator_free(struct evaluator *evaluator); /* NULL is allowed. */

/* Lists, in order, the rows for which the filter is true, and returns how many. A field that the
 * batch lacks is null. */
size_t evaluator_select(struct evaluator *evaluator, const struct batch *batch, uint32_t *rows);

/* The same for one row. */
bool evaluator_test(struct evaluator *evaluator, const struct batch *batch, size_t row);

/* For how many points of a region the filter would be true, whatever their other fields. */
enum filter_verdict evaluator_judge(struct evaluator *evaluator,
                                    const struct filter_region *region);
