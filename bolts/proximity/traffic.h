/* The targets of a proximity task: which reports join their trails, when they expire, and how much
 * of the past is kept. */
#pragma once

#include "bolts/fence/roster.h"
#include "bolts/proximity/lookout.h"

/* Stored. */
struct traffic_clock {
    int64_t heard_ms;   /* The latest of any report. */
    int64_t horizon_ms; /* No new stride starts before this, so what ends before it goes. */
    int64_t longest_patience_ms; /* Of any report. */
};

struct traffic {
    /* Set these, and those of the lookout, before traffic_start(). */
    int64_t lateness_ms, lag_ms;
    size_t most_fixes;
    struct lookout lookout;

    struct roster roster; /* Only for the numbers of targets, and for the waiting room. */
    GPtrArray *trails;    /* By number. NULL, or past the end, until a report has been taken. */
    struct traffic_clock clock;
};

void traffic_start(struct traffic *traffic, struct task *task);
void traffic_destroy(struct traffic *traffic);

/* A row's fix, with a height in thousandths, or NaN. */
struct fix fix_of_row(const struct batch *batch, size_t row, double height);

/* The target's trail. If it is new, it gets the id of the row and must be given a fix. */
struct trail *traffic_trail(struct traffic *traffic, uint32_t number, const struct batch *batch,
                            size_t row);

enum verdict {
    VERDICT_TAKEN,
    VERDICT_LATE,
    VERDICT_UNTRACKED, /* It never got as far as traffic_take(). */
    VERDICT_CROWDED,   /* It was taken, but may be missing some pairs. */
};

/* A hint, before each report, of the targets of that one and those that follow. */
void traffic_expect(const struct traffic *traffic, const uint32_t *numbers, size_t count);

struct waiting_report;

enum verdict traffic_take(struct traffic *traffic, const struct waiting_report *report,
                          double height);

/* Expires targets and drops the past. It visits them all. Returns NULL, or if some are worth
 * forgetting, which are kept; the caller must give that to roster_retain(), and free it. */
bool *traffic_sweep(struct traffic *traffic, const struct clocks *clocks);
