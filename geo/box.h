/* A box in longitude and latitude. One whose west is greater than its east crosses the
 * antimeridian. */
#pragma once

#include "core/error.h"
#include "core/point.h"

#include <stddef.h>

#define FULL_CIRCLE_E7 (INT64_C(2) * LON_MAX_E7)

struct box {
    int32_t west_e7, south_e7, east_e7, north_e7;
};

#define BOX_WORLD ((struct box){-LON_MAX_E7, -LAT_MAX_E7, LON_MAX_E7, LAT_MAX_E7})

/* A zeroed box stands for none given: a valid one always has a height. */
static inline bool box_is_set(struct box box) {
    return box.north_e7 > box.south_e7;
}

/* How far east of the box's west edge a longitude lies; negative or past the width if outside. */
static inline int64_t box_offset_e7(struct box box, int32_t lon_e7) {
    int64_t offset_e7 = (int64_t)lon_e7 - box.west_e7;
    return offset_e7 < 0 && box.west_e7 > box.east_e7 ? offset_e7 + FULL_CIRCLE_E7 : offset_e7;
}

static inline int64_t box_width_e7(struct box box) {
    return box_offset_e7(box, box.east_e7);
}

static inline int64_t box_height_e7(struct box box) {
    return (int64_t)box.north_e7 - box.south_e7;
}

/* For boxes that do not cross the antimeridian, and that include their edges. */
static inline struct box box_around_both(struct box a, struct box b) {
    return (struct box){a.west_e7 < b.west_e7 ? a.west_e7 : b.west_e7,
                        a.south_e7 < b.south_e7 ? a.south_e7 : b.south_e7,
                        a.east_e7 > b.east_e7 ? a.east_e7 : b.east_e7,
                        a.north_e7 > b.north_e7 ? a.north_e7 : b.north_e7};
}

static inline bool boxes_meet(struct box a, struct box b) {
    return a.west_e7 <= b.east_e7 && b.west_e7 <= a.east_e7 && a.south_e7 <= b.north_e7 &&
           b.south_e7 <= a.north_e7;
}

/* From west, south, east and north in degrees. Fails, saying what they must be, unless they are in
 * range and enclose some area. */
bool box_from_degrees(const double degrees[4], struct box *box, struct error *error);
/* An option parser: "W,S,E,N" into a struct box. */
bool box_parse(const char *text, void *box, struct error *error);

/* The bounds of a set of points, measured both ways round the globe. */
struct extent {
    int32_t west_e7, south_e7, east_e7, north_e7;
    /* As unsigned numbers, eastern longitudes sort before western ones. */
    uint32_t pacific_west_e7, pacific_east_e7;
};

#define EXTENT_EMPTY ((struct extent){INT32_MAX, INT32_MAX, INT32_MIN, INT32_MIN, UINT32_MAX, 0})

static inline bool extent_is_empty(const struct extent *extent) {
    return extent->west_e7 > extent->east_e7;
}

void extent_add_points(struct extent *extent, const struct point *points, size_t count);
void extent_merge(struct extent *extent, const struct extent *other);

/* From the least to the greatest longitude and latitude, widened by one unit where it would have no
 * width or height. The world if the extent is empty. */
struct box extent_bounds(const struct extent *extent);
/* The same, but across the antimeridian if that is much narrower. */
struct box extent_narrowest(const struct extent *extent);
