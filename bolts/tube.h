#pragma once

#include "geo/corridor.h"
#include "topology/component.h"

struct tube_bolt_config {
    const char *track;
    double distance_m;
    int64_t slack_ms;
    int64_t gap_ms;     /* Zero for the default. */
    const char *own_id; /* Only code sets this, to leave out that target's reports. */
    /* Prepared from the track, unless code sets one that outlives the topology. */
    const struct corridor *corridor;
    struct corridor *own_corridor; /* Prepared. */
    GPtrArray *field_names;        /* Prepared. */
};

extern const struct component tube_bolt;
extern const struct option_spec tube_bolt_options[];

/* The corridor round the track that the options spell out. NULL on failure. */
struct corridor *tube_corridor_from_text(const struct tube_bolt_config *config,
                                         struct error *error);
/* The corridor round the legs of some reports, which come in any order and need all parts but their
 * fields. Reports without an id are one track. It fails if none has a place and a time. */
struct corridor *tube_corridor_from_reports(const struct tube_bolt_config *config,
                                            const struct batch *reports, struct error *error);
