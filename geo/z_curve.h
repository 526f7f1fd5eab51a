/* Z-order curves over longitude and latitude (Z2), and over those and the time within a week (Z3),
 * with the same cells and bit order as GeoMesa's. */
#pragma once

#include "core/point.h"
#include "core/time.h"

#include <stddef.h>

enum {
    Z2_BITS = 31,
    Z3_BITS = 21,
    WEEK_MS = 7 * DAY_MS,
};

/* Weeks count from 1970-01-01, and so start on Thursday. Earlier ones are negative. */
static inline int32_t week_of(int64_t time_ms) {
    return (int32_t)(time_ms / WEEK_MS - (time_ms % WEEK_MS < 0));
}

static inline int64_t week_start_ms(int32_t week) {
    return (int64_t)week * WEEK_MS;
}

/* The cell of a value; `most` itself is in the last. False if it is out of range. */
bool z_cell(double value, double least, double most, unsigned bits, uint32_t *cell);

/* From cells, whose higher bits are ignored. */
uint64_t z2_from_cells(uint32_t x, uint32_t y);
uint64_t z3_from_cells(uint32_t x, uint32_t y, uint32_t t);

/* What is out of range goes in the nearest cell. */
uint64_t z2_of(struct point point);
uint64_t z3_of(struct point point, int64_t of_week_ms);

/* The cells between two corners. */
struct z_box {
    unsigned dimensions;
    uint64_t least, most;
};

bool z_box_holds(struct z_box box, uint64_t z);

/* For a value between the corners but outside the box: the box's greatest value below it, and its
 * least above it. */
void z_box_split(struct z_box box, uint64_t z, uint64_t *litmax, uint64_t *bigmin);

/* Values in ascending order. */
struct z_list {
    void *context;
    size_t count;
    uint64_t (*value_at)(void *context, size_t index);
    void (*visit)(void *context, size_t index);
};

/* Visits, in order, the values that are in the box, looking at few others. */
void z_search(struct z_box box, const struct z_list *list);
