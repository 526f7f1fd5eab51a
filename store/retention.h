/* Deletes the oldest reports, if asked to. */
#pragma once

#include "core/options.h"
#include "store/merge.h"

/* Zero for no limit. */
struct retention {
    int64_t age_ms, bytes;
};

extern const struct option_spec retention_option_table[];

/* Unless it `is_exact`, a segment is not written again for the sake of a few reports, and nothing
 * is logged. The caller holds LOCK_REMOVING. */
bool retention_apply(struct history *history, struct retention retention, bool is_exact,
                     const atomic_bool *stops, struct error *error);
