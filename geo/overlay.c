/* No projection keeps distances over a whole shape. So a buffer is the union of a capsule round
 * each edge, which is drawn on the globe and only then laid flat. */
#include "geo/overlay.h"

#include "geo/geos.h"
#include "geo/mend.h"
#include "geo/proximity.h"

enum {
    HALF_TURN_STEPS = 32,
    MOST_HALVINGS = 14,
};

#define TOLERANCE_SHARE 0.001
#define LONGEST_ARC_M 1e6

static struct shape *finish(GEOSContextHandle_t context, GEOSGeometry *geometry) {
    struct shape *shape = geos_to_shape(context, geometry);
    GEOSGeom_destroy_r(context, geometry);
    GEOS_finish_r(context);
    return shape;
}

/* Takes over the geometry. */
static GEOSGeometry *repaired(GEOSContextHandle_t context, GEOSGeometry *geometry) {
    GEOSGeometry *sound = geos_repair(context, geometry);
    GEOSGeom_destroy_r(context, geometry);
    return sound;
}

struct shape *shape_intersection(const struct shape *a, const struct shape *b) {
    GEOSContextHandle_t context = GEOS_init_r();
    GEOSGeometry *x = geos_from_shape(context, a), *y = geos_from_shape(context, b);
    GEOSGeometry *shared = GEOSIntersection_r(context, x, y);
    if (!shared && (x = repaired(context, x)) && (y = repaired(context, y)))
        shared = GEOSIntersection_r(context, x, y);
    GEOSGeom_destroy_r(context, x);
    GEOSGeom_destroy_r(context, y);
    return finish(context, shared);
}

struct drawing {
    GEOSContextHandle_t context;
    double radians, tolerance_m;
    GPtrArray *capsules, *polygons;
    GArray *ring;       /* Its longitudes run on past 180. */
    struct vector last; /* Of the ring. */
    bool has_failed;
};

/* Whether an arc and a straight edge with the same ends are alike. */
static bool is_straight(const struct drawing *drawing, double turn_degrees, double length_m) {
    return length_m < LONGEST_ARC_M &&
           fabs(turn_degrees) * DEGREE_RADIANS * length_m / 4 <= drawing->tolerance_m;
}

static void draw_arc(struct drawing *drawing, struct vector to, int halvings) {
    GArray *ring = drawing->ring;
    /* Longitudes are rounded so that whole turns add to them exactly, and seams close. */
    struct position next = {ldexp(round(ldexp(atan2(to.y, to.x) / DEGREE_RADIANS, 40)), -40),
                            atan2(to.z, hypot(to.x, to.y)) / DEGREE_RADIANS};
    if (ring->len > 0) {
        double before = g_array_index(ring, struct position, ring->len - 1).lon;
        next.lon += 360 * round((before - next.lon) / 360);
        if (halvings < MOST_HALVINGS &&
            !is_straight(drawing, next.lon - before,
                         EARTH_RADIUS_M * vector_angle_radians(drawing->last, to))) {
            struct vector sum = vector_add(drawing->last, to);
            draw_arc(drawing, vector_scale(sum, 1 / vector_length(sum)), halvings + 1);
            draw_arc(drawing, to, halvings + 1);
            return;
        }
    }
    g_array_append_val(ring, next);
    drawing->last = to;
}

/* From the right of the centre round its front. `left` is a unit direction there. */
static void draw_cap(struct drawing *drawing, struct vector centre, struct vector left, int steps) {
    struct vector ahead = vector_cross(left, centre);
    for (int step = 0; step <= steps; step++) {
        double angle = M_PI * step / HALF_TURN_STEPS;
        struct vector outwards =
            vector_subtract(vector_scale(ahead, sin(angle)), vector_scale(left, cos(angle)));
        draw_arc(drawing,
                 vector_add(vector_scale(centre, cos(drawing->radians)),
                            vector_scale(outwards, sin(drawing->radians))),
                 0);
    }
}

static void keep_capsule(struct drawing *drawing, struct shape *ring) {
    GEOSContextHandle_t context = drawing->context;
    GEOSGeometry *polygon =
        geos_from_shape(context, &(struct shape){SHAPE_POLYGON, .part_count = 1, .parts = ring});
    if (ring->envelope.west < -180 || ring->envelope.east > 180) {
        GEOSGeometry *world = GEOSGeom_createRectangle_r(context, -180, -90, 180, 90);
        GEOSGeometry *whole = GEOSBuffer_r(context, polygon, 0, 1);
        GEOSGeom_destroy_r(context, polygon);
        polygon = whole ? GEOSIntersection_r(context, whole, world) : NULL;
        GEOSGeom_destroy_r(context, whole);
        GEOSGeom_destroy_r(context, world);
    }
    drawing->has_failed |= !polygon;
    if (polygon && GEOSGeom_getDimensions_r(context, polygon) == 2)
        g_ptr_array_add(drawing->capsules, polygon);
    else
        GEOSGeom_destroy_r(context, polygon);
}

/* The ring runs anticlockwise, so one that goes east round the globe holds the north pole. */
static void lay_flat(struct drawing *drawing) {
    GArray *positions = drawing->ring;
    struct position first = g_array_index(positions, struct position, 0),
                    last = g_array_index(positions, struct position, positions->len - 1);
    double pole = copysign(90, last.lon - first.lon);
    if (last.lon != first.lon)
        g_array_append_vals(positions,
                            (struct position[]){{last.lon, pole}, {first.lon, pole}, first}, 3);
    struct shape ring = {SHAPE_LINE, .position_count = positions->len,
                         .positions = (void *)positions->data};
    for (int turns = -1; turns <= 1; turns++) {
        ring.envelope = ENVELOPE_EMPTY;
        for (size_t i = 0; i < ring.position_count; i++) {
            double lon = ring.positions[i].lon += turns == -1 ? -360 : 360;
            ring.envelope.west = MIN(ring.envelope.west, lon);
            ring.envelope.east = MAX(ring.envelope.east, lon);
        }
        if (ring.envelope.west < 180 && ring.envelope.east > -180)
            keep_capsule(drawing, &ring);
    }
}

static void draw_edge(struct drawing *drawing, struct position from, struct position to) {
    struct envelope bounds = envelope_between(from, to);
    if (!is_straight(drawing, to.lon - from.lon, 2 * envelope_radius_m(bounds))) {
        draw_edge(drawing, from, envelope_middle(bounds));
        draw_edge(drawing, envelope_middle(bounds), to);
        return;
    }
    struct vector start = vector_of_position(from), end = vector_of_position(to);
    struct vector left = vector_cross(start, great_circle_direction(start, end));
    g_array_set_size(drawing->ring, 0);
    draw_cap(drawing, end, left, HALF_TURN_STEPS);
    draw_cap(drawing, start, vector_scale(left, -1), HALF_TURN_STEPS);
    draw_cap(drawing, end, left, 0);
    lay_flat(drawing);
}

/* Where a polygon was cut to lie flat, it has no outline on the globe. */
static bool is_cut(struct position from, struct position to) {
    return (from.lon == to.lon && fabs(from.lon) == 180) ||
           (from.lat == to.lat && fabs(from.lat) == 90);
}

static void draw_shape(struct drawing *drawing, const struct shape *shape, bool may_be_cut) {
    GEOSContextHandle_t context = drawing->context;
    if (shape->type == SHAPE_POLYGON) {
        GEOSGeometry *polygon = repaired(context, geos_from_shape(context, shape));
        drawing->has_failed |= !polygon;
        if (polygon)
            g_ptr_array_add(drawing->polygons, polygon);
    }
    for (size_t i = 0; i < shape->part_count; i++)
        draw_shape(drawing, &shape->parts[i], may_be_cut);
    for (size_t i = shape->type == SHAPE_LINE; drawing->radians > 0 && i < shape->position_count;
         i++) {
        struct position from = shape->positions[i - (i > 0)], to = shape->positions[i];
        if (!may_be_cut || !is_cut(from, to))
            draw_edge(drawing, from, to);
    }
}

/* Takes over the array and its geometries. */
static GEOSGeometry *unite(GEOSContextHandle_t context, GPtrArray *parts) {
    GEOSGeometry *all = GEOSGeom_createCollection_r(context, GEOS_GEOMETRYCOLLECTION,
                                                    (GEOSGeometry **)parts->pdata, parts->len);
    GEOSGeometry *united = GEOSUnaryUnion_r(context, all);
    g_ptr_array_unref(parts);
    if (!united)
        return repaired(context, all);
    GEOSGeom_destroy_r(context, all);
    return united;
}

struct shape *shape_union(const GPtrArray *shapes) {
    GEOSContextHandle_t context = GEOS_init_r();
    GPtrArray *parts = g_ptr_array_sized_new(shapes->len);
    for (guint i = 0; i < shapes->len; i++) {
        struct shape *valid = shape_repair(shapes->pdata[i]);
        g_ptr_array_add(parts, geos_from_shape(context, valid ? valid : shapes->pdata[i]));
        shape_free(valid);
    }
    return finish(context, unite(context, parts));
}

struct shape *shape_buffer(const struct shape *shape, double distance_m) {
    if (!(fabs(distance_m) <= BUFFER_MOST_M) || !shape_is_on_globe(shape))
        return NULL;
    GEOSContextHandle_t context = GEOS_init_r();
    struct drawing drawing = {context,
                              fabs(distance_m) / EARTH_RADIUS_M,
                              MAX(fabs(distance_m) * TOLERANCE_SHARE, OUTLINE_TOLERANCE_M / 2),
                              g_ptr_array_new(),
                              g_ptr_array_new(),
                              g_array_new(FALSE, FALSE, sizeof(struct position))};
    draw_shape(&drawing, shape,
               distance_m < 0 && shape->envelope.east - shape->envelope.west >= 360);
    g_array_unref(drawing.ring);
    GEOSGeometry *inside = unite(context, drawing.polygons),
                 *band = unite(context, drawing.capsules), *buffer = NULL;
    if (inside && band && !drawing.has_failed)
        buffer = (distance_m < 0 ? GEOSDifference_r : GEOSUnion_r)(context, inside, band);
    GEOSGeom_destroy_r(context, inside);
    GEOSGeom_destroy_r(context, band);
    return finish(context, buffer);
}
