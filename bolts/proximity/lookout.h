/* Compares each new stride with those of other targets over the same time, and emits the events.
 * Whichever of two strides comes second is compared with the first, so a pair's events follow from
 * its two tracks, and not from how their reports were interleaved. */
#pragma once

#include "bolts/common/events.h"
#include "bolts/common/expiry.h"
#include "bolts/proximity/neighbours.h"

extern const char *const proximity_event_fields[];

struct lookout {
    /* Set these before lookout_start(). */
    struct separation near, apart;
    size_t most_pairs; /* Of one target. */
    int64_t gap_ms;
    struct expiry expiry;

    struct neighbours neighbours;
    GString *occasion;
    struct event_rows rows;
};

void lookout_start(struct lookout *lookout, struct task *task);
void lookout_destroy(struct lookout *lookout);

/* How long after a report its target expires. */
static inline int64_t lookout_patience_ms(const struct lookout *lookout, const struct fix *fix) {
    return MIN(lookout->gap_ms, expiry_after_ms(&lookout->expiry, fix->source, fix->flags));
}

/* Compares the trail's last stride, and remembers it. False if a crowd may have hidden a pair. */
bool lookout_compare(struct lookout *lookout, struct trail *trail);

/* Ends the leg at the trail's last fix, with REPORT_END or FIX_EXPIRED. A pair whose other target
 * has not got that far ends when it does. */
void lookout_end_leg(struct lookout *lookout, struct trail *trail, uint8_t flag);
