/* A quick test of whether a shape meets a rectangle, which leaves close calls to an exact one. */
#pragma once

#include "geo/shape.h"

enum contact {
    CONTACT_NONE,
    CONTACT_DOUBTFUL,
    CONTACT_SURE,
};

enum contact shape_contact(const struct shape *shape, struct envelope rectangle);
