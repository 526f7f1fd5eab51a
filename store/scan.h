/* Reads the records of a history that meet a filter. */
#pragma once

#include "store/candidates.h"
#include "store/summary.h"

/* A filter, and the segments that it needs, as they were at one moment. Several scans, in any
 * threads or forked processes, may share it. */
struct scan_plan {
    struct filter *filter; /* NULL for all. */
    struct search_bounds bounds;
    struct history_view view;
};

/* It takes over the filter, also if it fails. */
bool scan_plan_make(struct scan_plan *plan, struct history *history, struct filter *filter,
                    struct error *error);
void scan_plan_destroy(struct scan_plan *plan); /* A zeroed plan is allowed. */

struct scan_request {
    unsigned parts; /* With none, batches only count. */
    uint8_t source;
    struct summary_traits summary;
    unsigned share,
        share_count; /* Scans with the same count split the work between them. 0 is as 1. */
    bool explains;
    const char *const *fields; /* The only ones to decode, ending with NULL; or NULL for all. */
    /* Optional, for a scan with no filter and no fields. Unless the plan's bounds have ids, it goes
     * by those of the segments that pass. */
    struct segment_test id_segments;
    /* Optional. It may remove some of an id's blocks, as from id_walk_next(). */
    void (*thin)(void *context, GArray *blocks);
    void *context;
};

struct scan;

/* The plan must outlive it. */
struct scan *scan_new(const struct scan_plan *plan, struct scan_request request);
void scan_free(struct scan *scan); /* NULL is allowed. */

/* Does a bounded piece of work, or waits a little for the bucket. The batch may be empty, is valid
 * until the next call, and is NULL at the end. If the filter names ids, each one's reports come in
 * time order. */
bool scan_next(struct scan *scan, const struct batch **batch, struct error *error);

/* Does a bounded piece of the work of passing over whole blocks, by their keys where it can, and
 * takes their records off `*most`. Once it cannot go on, scan_next() gives what follows. It is for
 * a scan with one share and no summaries. */
bool scan_skip(struct scan *scan, uint64_t *most, bool *can_go_on, struct error *error);

double scan_fraction_done(const struct scan *scan);
/* Appends lines that say which index it has used, and how much it has read. */
void scan_explain(const struct scan *scan, GString *out);
