#include "sim/area.h"

#include <stdlib.h>

enum {
    SPLINE_SAMPLES = 12,
    MARGINS_ACROSS = 100,
};

static int32_t lon_at_offset(struct box area, int64_t offset_e7) {
    int64_t lon_e7 = area.west_e7 + offset_e7;
    return (int32_t)(lon_e7 > LON_MAX_E7 ? lon_e7 - FULL_CIRCLE_E7 : lon_e7);
}

static bool circles_the_globe(struct box area) {
    return box_width_e7(area) == FULL_CIRCLE_E7;
}

struct point area_clamp(struct box area, struct point point) {
    point.lat_e7 = CLAMP(point.lat_e7, area.south_e7, area.north_e7);
    int64_t offset_e7 = box_offset_e7(area, point.lon_e7), width_e7 = box_width_e7(area);
    if (offset_e7 < 0 || offset_e7 > width_e7) {
        offset_e7 += offset_e7 < 0 ? FULL_CIRCLE_E7 : 0;
        bool is_nearer_east = offset_e7 - width_e7 < FULL_CIRCLE_E7 - offset_e7;
        point.lon_e7 = is_nearer_east ? area.east_e7 : area.west_e7;
    }
    return point;
}

bool area_contains(struct box area, struct point point) {
    struct point clamped = area_clamp(area, point);
    return clamped.lon_e7 == point.lon_e7 && clamped.lat_e7 == point.lat_e7;
}

bool area_contains_spline(struct box area, const struct spline *spline) {
    if (circles_the_globe(area) && box_height_e7(area) == box_height_e7(BOX_WORLD))
        return true;
    int64_t last_offset_e7 = 0;
    for (int i = 0; i <= SPLINE_SAMPLES; i++) {
        struct point point = vector_to_point(spline_at(spline, (double)i / SPLINE_SAMPLES).place);
        int64_t offset_e7 = box_offset_e7(area, point.lon_e7);
        /* A box that nearly circles the globe has a gap which two samples can straddle. */
        bool leaps_gap =
            i > 0 && llabs(offset_e7 - last_offset_e7) > LON_MAX_E7 && !circles_the_globe(area);
        if (leaps_gap || !area_contains(area, point))
            return false;
        last_offset_e7 = offset_e7;
    }
    return true;
}

struct box area_inset(struct box area) {
    int64_t width_e7 = box_width_e7(area);
    int64_t side_e7 = circles_the_globe(area) ? 0 : width_e7 / MARGINS_ACROSS;
    int32_t rim_e7 = (int32_t)(box_height_e7(area) / MARGINS_ACROSS);
    return (struct box){
        .west_e7 = lon_at_offset(area, side_e7),
        .east_e7 = lon_at_offset(area, width_e7 - side_e7),
        .south_e7 = area.south_e7 + (area.south_e7 > -LAT_MAX_E7 ? rim_e7 : 0),
        .north_e7 = area.north_e7 - (area.north_e7 < LAT_MAX_E7 ? rim_e7 : 0),
    };
}

struct point area_random_point(struct box area, GRand *random) {
    double offset_e7 = g_rand_double(random) * (double)box_width_e7(area);
    double south_z = vector_from_point((struct point){.lat_e7 = area.south_e7}).z;
    double north_z = vector_from_point((struct point){.lat_e7 = area.north_e7}).z;
    double z = south_z + g_rand_double(random) * (north_z - south_z);
    struct point point = point_from_degrees(0, asin(CLAMP(z, -1, 1)) / DEGREE_RADIANS);
    point.lon_e7 = lon_at_offset(area, llround(offset_e7));
    return area_clamp(area, point);
}

struct point area_midpoint(struct box area, struct point a, struct point b) {
    int64_t offset_e7 = (box_offset_e7(area, a.lon_e7) + box_offset_e7(area, b.lon_e7)) / 2;
    return (struct point){lon_at_offset(area, offset_e7), (a.lat_e7 + b.lat_e7) / 2};
}
