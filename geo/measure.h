/* What a cell's weight counts. The numbers are part of the WebSocket protocol. */
#pragma once

enum measure {
    MEASURE_OCCUPANCY, /* Targets in the cell now. */
    MEASURE_REPORTS,
    MEASURE_TARGETS, /* Distinct targets ever. */
    MEASURE_SECONDS, /* Time spent in the cell, in milliseconds. */
    MEASURE_COUNT,
};

extern const char *const measure_names[MEASURE_COUNT + 1]; /* Ends with NULL. */

/* A weight is a decimal with this many places. */
static inline unsigned measure_places(enum measure measure) {
    return measure == MEASURE_SECONDS ? 3 : 0;
}
