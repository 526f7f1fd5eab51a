/* Where each target is: at its newest report, until that says end or is too old. The final state
 * does not depend on the order in which reports arrive. */
#pragma once

#include "bolts/common/expiry.h"
#include "bolts/grid/row_store.h"

/* What one report or expiry did to its target. */
struct move {
    struct point from, to;
    bool was_present, is_present;
    int64_t stayed_ms; /* At `from`, between the two reports, up to the expiry time. */
};

struct move_listener {
    void (*hear)(void *context, const struct move *moves, size_t count); /* NULL for none. */
    void *context;
};

struct targets;

/* It keeps at most `most`. Targets that have left are in the end forgotten, and their numbers used
 * again. */
struct targets *targets_new(const struct expiry *expiry, size_t most);
/* From now on it forgets none. */
void targets_keep_all(struct targets *targets);
/* Before the first batch: it also keeps the fields of each present target's newest report. */
void targets_keep_records(struct targets *targets);
void targets_free(struct targets *targets); /* NULL is allowed. */

/* Returns each row's target number or ID_REFUSED, valid until the next call. */
const uint32_t *targets_apply(struct targets *targets, const struct batch *batch,
                              struct move_listener listener);

/* Whether targets_expire() would find work at this time. It visits every target. */
bool targets_need_expiry(const struct targets *targets, const struct clocks *clocks);
void targets_expire(struct targets *targets, const struct clocks *clocks,
                    struct move_listener listener);

size_t targets_present(const struct targets *targets);

/* Writes the points of the next present targets, starting at `*next`, which is 0 at first. Returns
 * how many, at most `room`; 0 at the end. */
size_t targets_list(const struct targets *targets, size_t *next, struct point *points, size_t room);

/* Writes the numbers of the present targets in a box, edges included. It goes down from below
 * `*end` to `first` in strides, and leaves `*end` for the next call. Returns how many, at most
 * `room`. */
size_t targets_list_within(const struct targets *targets, struct box box, size_t first, size_t *end,
                           size_t stride, uint32_t *numbers, size_t room);

/* A target's number, or ID_REFUSED. */
uint32_t targets_find(struct targets *targets, struct text id);

/* Saves every target, as its newest report. If it keeps records, that includes its place in their
 * store, which the caller saves around this. */
void targets_save(const struct targets *targets, struct snapshot *snapshot, unsigned kind);
bool targets_restore(struct targets *targets, struct piece piece, struct error *error);

/* Numbers run from 0 up to this. Forgetting only ever lowers a target's number. */
size_t targets_count(const struct targets *targets);
uint64_t targets_renumberings(const struct targets *targets); /* How often it has done so. */
bool targets_is_present(const struct targets *targets, uint32_t number);

/* Their fields, by number. NULL unless it keeps records, which the next needs. */
struct row_store *targets_rows(const struct targets *targets);

/* Hands out the records of some targets, in any order. One that has left has REPORT_END. The
 * position of a point with no id is a key that sets it apart, and that it keeps for good. */
void targets_export(const struct targets *targets, uint32_t *numbers, size_t count,
                    void (*take)(void *context, const struct batch *records), void *context);

/* Fills an empty builder with a row for each number, in that order: the point and the track if it
 * has those parts, and only the named fields, which end with NULL. If those are large, it
 * takes only the first few numbers. */
void targets_pick(const struct targets *targets, const uint32_t *numbers, size_t count,
                  const char *const *fields, struct builder *builder);

/* For state that is kept by target number: the id to save it under, and the number to restore it
 * to. */
void targets_copy_id(const struct targets *targets, uint32_t number, struct builder *builder);
const uint32_t *targets_number(struct targets *targets, const struct batch *batch);
