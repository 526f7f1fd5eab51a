#include "geo/box.h"

#include "core/text.h"

#include <math.h>

bool box_from_degrees(const double degrees[4], struct box *box, struct error *error) {
    int32_t edges_e7[4];
    for (int i = 0; i < 4; i++) {
        if (!(fabs(degrees[i]) <= (i % 2 ? 90 : 180)))
            return error_set(error, ERROR_CONFIG,
                             "must be W,S,E,N with longitudes from -180 to 180 and latitudes "
                             "from -90 to 90");
        edges_e7[i] = (int32_t)lround(degrees[i] * DEGREE_E7);
    }
    *box = (struct box){edges_e7[0], edges_e7[1], edges_e7[2], edges_e7[3]};
    if (box_height_e7(*box) <= 0 || box_width_e7(*box) == 0)
        return error_set(error, ERROR_CONFIG,
                         "must be W,S,E,N with south below north, and west apart from east");
    return true;
}

bool box_parse(const char *text, void *box, struct error *error) {
    g_auto(GStrv) edges = g_strsplit(text, ",", 5);
    double degrees[4];
    bool valid = g_strv_length(edges) == 4;
    for (int i = 0; valid && i < 4; i++) {
        char *end;
        degrees[i] = g_ascii_strtod(g_strstrip(edges[i]), &end);
        valid = end > edges[i] && !*end;
    }
    if (!valid)
        return error_set(error, ERROR_CONFIG, "must be four numbers, W,S,E,N");
    return box_from_degrees(degrees, box, error);
}

static inline void merge(struct extent *extent, struct extent other) {
    extent->west_e7 = MIN(extent->west_e7, other.west_e7);
    extent->south_e7 = MIN(extent->south_e7, other.south_e7);
    extent->east_e7 = MAX(extent->east_e7, other.east_e7);
    extent->north_e7 = MAX(extent->north_e7, other.north_e7);
    extent->pacific_west_e7 = MIN(extent->pacific_west_e7, other.pacific_west_e7);
    extent->pacific_east_e7 = MAX(extent->pacific_east_e7, other.pacific_east_e7);
}

WIDE_LOOP static struct extent measure(const struct point *points, size_t count) {
    struct extent extent = EXTENT_EMPTY;
    for (size_t i = 0; i < count; i++) {
        int32_t lon_e7 = points[i].lon_e7, lat_e7 = points[i].lat_e7;
        merge(&extent,
              (struct extent){lon_e7, lat_e7, lon_e7, lat_e7, (uint32_t)lon_e7, (uint32_t)lon_e7});
    }
    return extent;
}

void extent_add_points(struct extent *extent, const struct point *points, size_t count) {
    struct extent all = measure(points, count);
    if (G_LIKELY(all.south_e7 != POINT_NONE.lat_e7)) {
        merge(extent, all);
        return;
    }
    for (size_t i = 0; i < count; i++)
        if (point_is_set(points[i]))
            merge(extent, measure(&points[i], 1));
}

void extent_merge(struct extent *extent, const struct extent *other) {
    merge(extent, *other);
}

static void widen_if_flat(int32_t *low_e7, int32_t *high_e7, int32_t max_e7) {
    if (*low_e7 < *high_e7)
        return;
    if (*high_e7 < max_e7)
        ++*high_e7;
    else
        --*low_e7;
}

struct box extent_bounds(const struct extent *extent) {
    if (extent_is_empty(extent))
        return BOX_WORLD;
    struct box box = {extent->west_e7, extent->south_e7, extent->east_e7, extent->north_e7};
    widen_if_flat(&box.west_e7, &box.east_e7, LON_MAX_E7);
    widen_if_flat(&box.south_e7, &box.north_e7, LAT_MAX_E7);
    return box;
}

struct box extent_narrowest(const struct extent *extent) {
    struct box plain = extent_bounds(extent), pacific = plain;
    pacific.west_e7 = (int32_t)extent->pacific_west_e7;
    pacific.east_e7 = (int32_t)extent->pacific_east_e7;
    bool crosses = pacific.west_e7 > pacific.east_e7 && box_width_e7(pacific) > 0;
    return crosses && box_width_e7(pacific) < box_width_e7(plain) * 3 / 4 ? pacific : plain;
}
