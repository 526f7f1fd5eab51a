/* Reads a view of a layer into a topology that runs as a chain, so that any question can be asked
 * of it. Only code can add one. */
#pragma once

#include "filter/selection.h"
#include "layers/layer.h"

/* What these point to must outlive the topology. */
struct layer_spout_config {
    struct layer_view *view;
    struct layer_query query;   /* Its parts and its summary are left to the consumer. */
    struct selection selection; /* That the features must meet too. */

    /* Prepared. */
    struct filter *filter;
    const struct layer_outline *outline;
    GPtrArray *fields;
};

extern const struct component layer_spout;
