#include "geo/assembly.h"

#include "geo/geos.h"

#include <stdlib.h>

static int compare_points(const void *a, const void *b) {
    return memcmp(a, b, sizeof(struct point));
}

static int compare_segments(const void *a, const void *b) {
    return memcmp(a, b, sizeof(struct segment));
}

/* Where two rings touch along a segment, it bounds nothing. Returns how many are left. */
static size_t cancel_pairs(struct segment *segments, size_t count) {
    for (struct segment *at = segments; at < segments + count; at++)
        if (compare_points(&at->from, &at->to) > 0)
            *at = (struct segment){at->to, at->from};
    qsort(segments, count, sizeof *segments, compare_segments);
    size_t left = 0;
    for (size_t i = 0; i < count; i++)
        if (left > 0 && compare_segments(&segments[left - 1], &segments[i]) == 0)
            left--;
        else if (compare_points(&segments[i].from, &segments[i].to) != 0)
            segments[left++] = segments[i];
    return left;
}

/* An even number of them meet at every point. */
static bool are_closed(const struct segment *segments, size_t count) {
    g_autofree struct point *ends = g_memdup2(segments, count * sizeof *segments);
    qsort(ends, 2 * count, sizeof *ends, compare_points);
    for (size_t i = 0; i < count; i++)
        if (compare_points(&ends[2 * i], &ends[2 * i + 1]) != 0)
            return false;
    return true;
}

struct shape *shape_assemble(struct segment *segments, size_t count) {
    if (count == 0 || (count = cancel_pairs(segments, count)) == 0 || !are_closed(segments, count))
        return NULL;
    GEOSContextHandle_t context = GEOS_init_r();
    g_autofree GEOSGeometry **lines = g_new(GEOSGeometry *, count);
    for (size_t i = 0; i < count; i++) {
        struct position ends[] = {position_of_point(segments[i].from),
                                  position_of_point(segments[i].to)};
        lines[i] = geos_from_shape(
            context, &(struct shape){SHAPE_LINE, .position_count = 2, .positions = ends});
    }
    GEOSGeometry *loose =
        GEOSGeom_createCollection_r(context, GEOS_MULTILINESTRING, lines, (unsigned)count);
    GEOSGeometry *noded = GEOSUnaryUnion_r(context, loose);
    GEOSGeometry *area =
        noded ? GEOSPolygonize_valid_r(context, (const GEOSGeometry *[]){noded}, 1) : NULL;
    struct shape *shape = geos_to_shape(context, area);
    GEOSGeom_destroy_r(context, area);
    GEOSGeom_destroy_r(context, noded);
    GEOSGeom_destroy_r(context, loose);
    GEOS_finish_r(context);
    if (shape && !shape_is_polygonal(shape))
        g_clear_pointer(&shape, shape_free);
    return shape;
}
