/* Deletes the oldest reports, if asked to. */
#pragma once

#include "core/options.h"
#include "store/merge.h"

/* Zero for no limit. */
struct retention {
    int64_t age_ms, bytes;
};

extern const struct option_spec retention_option_table[];
/* Its option parsers, each into an int64_t. */
bool retention_parse_age(const char *text, void *age_ms, struct error *error);
bool retention_parse_bytes(const char *text, void *bytes, struct error *error);

/* Unless it `is_exact`, a segment is not written again for the sake of a few reports, and nothing
 * is logged. The caller holds LOCK_REMOVING. */
bool retention_apply(struct history *history, struct retention retention, bool is_exact,
                     const atomic_bool *stops, struct error *error);
