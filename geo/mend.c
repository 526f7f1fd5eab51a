#include "geo/mend.h"

#include "geo/geos.h"

/* Published maps overshoot 180 and 90 by a rounding error. */
#define SLACK_DEGREES 1e-7

enum {
    FEW_CORNERS = 48
};

struct mender {
    GEOSContextHandle_t context;
};

struct mender *mender_new(void) {
    struct mender *mender = g_new(struct mender, 1);
    mender->context = GEOS_init_r();
    return mender;
}

void mender_free(struct mender *mender) {
    GEOS_finish_r(mender->context);
    g_free(mender);
}

bool shape_check_degrees(const struct shape *shape, struct error *error) {
    for (size_t i = 0; i < shape->position_count; i++) {
        struct position at = shape->positions[i];
        if (!(fabs(at.lon) <= 540 && fabs(at.lat) <= 90 + SLACK_DEGREES))
            return error_set(error, ERROR_INPUT,
                             "%.10g, %.10g is not a longitude and a latitude; %s", at.lon, at.lat,
                             fabs(at.lon) <= 90 && fabs(at.lat) <= 180
                                 ? "the longitude must come first"
                                 : "if it is projected, convert it to EPSG:4326");
    }
    for (size_t i = 0; i < shape->part_count; i++)
        if (!shape_check_degrees(&shape->parts[i], error))
            return false;
    return true;
}

/* An edge right round the world, or along a pole, can be meant in only one way. */
static bool has_long_edge(const struct shape *shape) {
    for (size_t i = 1; i < shape->position_count; i++) {
        struct position from = shape->positions[i - 1], to = shape->positions[i];
        double span = fabs(to.lon - from.lon);
        if (span > 180 && span < 359.999 && MIN(fabs(from.lat), fabs(to.lat)) < 89.99)
            return true;
    }
    for (size_t i = 0; i < shape->part_count; i++)
        if (has_long_edge(&shape->parts[i]))
            return true;
    return false;
}

/* Of the way from a through b to c: 1 for left, -1 for right, and 0 if it is too close to call. */
static int clear_turn(struct position a, struct position b, struct position c) {
    double left = (b.lon - a.lon) * (c.lat - b.lat), right = (b.lat - a.lat) * (c.lon - b.lon);
    return fabs(left - right) > 1e-9 * (fabs(left) + fabs(right)) ? (left > right ? 1 : -1) : 0;
}

/* It turns clearly the same way at every corner, and goes round once. */
static bool is_convex(const struct shape *ring) {
    size_t corners = ring->position_count - 1, left_turns = 0, reversals = 0;
    for (size_t i = 0; i < corners; i++) {
        struct position a = ring->positions[i], b = ring->positions[i + 1],
                        c = ring->positions[(i + 2) % corners];
        int turn = clear_turn(a, b, c);
        if (turn == 0)
            return false;
        left_turns += turn > 0;
        reversals += (b.lon > a.lon) != (c.lon > b.lon);
    }
    return reversals == 2 && left_turns % corners == 0;
}

/* Each edge is given by its start, which its end follows. */
static bool are_clearly_apart(const struct position *a, const struct position *b) {
    return !envelopes_meet(envelope_between(a[0], a[1]), envelope_between(b[0], b[1])) ||
           clear_turn(a[0], a[1], b[0]) * clear_turn(a[0], a[1], b[1]) > 0 ||
           clear_turn(b[0], b[1], a[0]) * clear_turn(b[0], b[1], a[1]) > 0;
}

/* Only neighbours meet. With four corners or more, an edge that folds back meets another too. */
static bool is_small_and_simple(const struct shape *ring) {
    size_t corners = ring->position_count - 1;
    if (corners < 4 || corners > FEW_CORNERS)
        return false;
    for (size_t i = 0; i < corners; i++)
        for (size_t j = i + 2; j < corners - (i == 0); j++)
            if (!are_clearly_apart(&ring->positions[i], &ring->positions[j]))
                return false;
    return true;
}

/* Most small shapes are settled here, without the cost of GEOS. */
static bool is_plainly_valid(const struct shape *shape) {
    if (shape->type == SHAPE_POLYGON)
        return shape->part_count == 1 &&
               (is_convex(shape->parts) || is_small_and_simple(shape->parts));
    for (size_t i = 0; i < shape->part_count; i++)
        if (!is_plainly_valid(&shape->parts[i]))
            return false;
    return shape->type != SHAPE_MULTI_POLYGON || shape->part_count == 1;
}

struct shape *shape_repair(const struct shape *shape) {
    if (is_plainly_valid(shape) || !shape_check_degrees(shape, &(struct error){0}))
        return NULL;
    GEOSContextHandle_t context = GEOS_init_r();
    GEOSGeometry *geometry = geos_from_shape(context, shape);
    GEOSGeometry *valid =
        GEOSisValid_r(context, geometry) == 1 ? NULL : geos_make_valid(context, geometry, true);
    struct shape *repaired = geos_to_shape(context, valid);
    GEOSGeom_destroy_r(context, valid);
    GEOSGeom_destroy_r(context, geometry);
    GEOS_finish_r(context);
    return repaired;
}

/* Takes the geometry over, and returns it or its repair. NULL on failure. */
static GEOSGeometry *repair(struct mender *mender, GEOSGeometry *geometry,
                            struct mending *mending) {
    GEOSContextHandle_t context = mender->context;
    GEOSGeometry *place = NULL;
    char *reason = NULL;
    if (!geometry || GEOSisValidDetail_r(context, geometry, 0, &reason, &place) == 1)
        return geometry;
    struct position at = {0};
    if (place) {
        GEOSGeomGetX_r(context, place, &at.lon);
        GEOSGeomGetY_r(context, place, &at.lat);
    }
    g_snprintf(mending->invalidity, sizeof mending->invalidity, "%s at %.10g, %.10g",
               reason ? reason : "invalid", at.lon, at.lat);
    for (char *letter = mending->invalidity; *letter; letter++)
        *letter = g_ascii_tolower(*letter);
    GEOSGeometry *valid = geos_make_valid(context, geometry, false);
    GEOSFree_r(context, reason);
    GEOSGeom_destroy_r(context, place);
    GEOSGeom_destroy_r(context, geometry);
    return valid;
}

/* It rounds off the noise of the subtraction, so that 190.1 becomes -169.9. */
static int shift_west(double *lon, double *lat, void *degrees) {
    (void)lat;
    if (*(double *)degrees != 0)
        *lon = round((*lon - *(double *)degrees) * 1e12) / 1e12;
    return true;
}

/* Adds the pieces of a point, a line or a polygon, each moved to within -180 to 180. */
static bool cut_part(GEOSContextHandle_t context, const GEOSGeometry *part, GPtrArray *pieces) {
    int dimensions = GEOSGeom_getDimensions_r(context, part);
    guint before = pieces->len;
    bool is_cut = true;
    for (int turn = -1; turn <= 1 && is_cut && (dimensions > 0 || pieces->len == before); turn++) {
        double centre = 360 * turn;
        GEOSGeometry *world =
            GEOSGeom_createRectangle_r(context, centre - 180, -91, centre + 180, 91);
        GEOSGeometry *within = GEOSIntersection_r(context, part, world);
        is_cut = within != NULL;
        for (int i = 0; within && i < GEOSGetNumGeometries_r(context, within); i++) {
            const GEOSGeometry *piece = GEOSGetGeometryN_r(context, within, i);
            if (!GEOSisEmpty_r(context, piece) &&
                GEOSGeom_getDimensions_r(context, piece) == dimensions)
                g_ptr_array_add(pieces,
                                GEOSGeom_transformXY_r(context, piece, shift_west, &centre));
        }
        GEOSGeom_destroy_r(context, within);
        GEOSGeom_destroy_r(context, world);
    }
    return is_cut;
}

static bool cut_parts(GEOSContextHandle_t context, const GEOSGeometry *whole, GPtrArray *pieces) {
    if (GEOSGeomTypeId_r(context, whole) < GEOS_MULTIPOINT)
        return cut_part(context, whole, pieces);
    for (int i = 0; i < GEOSGetNumGeometries_r(context, whole); i++)
        if (!cut_parts(context, GEOSGetGeometryN_r(context, whole, i), pieces))
            return false;
    return true;
}

/* Takes a valid geometry over. NULL on failure. */
static GEOSGeometry *wrap(struct mender *mender, GEOSGeometry *geometry) {
    static const int collection_types[] = {GEOS_MULTIPOINT, GEOS_MULTILINESTRING,
                                           GEOS_MULTIPOLYGON};
    GEOSContextHandle_t context = mender->context;
    g_autoptr(GPtrArray) pieces = g_ptr_array_new();
    bool is_cut = cut_parts(context, geometry, pieces) && !g_ptr_array_find(pieces, NULL, NULL);
    int type = GEOSGeomTypeId_r(context, geometry) == GEOS_GEOMETRYCOLLECTION
                   ? GEOS_GEOMETRYCOLLECTION
                   : collection_types[GEOSGeom_getDimensions_r(context, geometry)];
    GEOSGeom_destroy_r(context, geometry);
    for (guint i = 0; !is_cut && i < pieces->len; i++)
        GEOSGeom_destroy_r(context, pieces->pdata[i]);
    if (!is_cut)
        return NULL;
    /* Pieces that meet again, as those of 0 to 360 do, are no fault of the author's. */
    return repair(mender,
                  pieces->len == 1
                      ? pieces->pdata[0]
                      : GEOSGeom_createCollection_r(context, type, (GEOSGeometry **)pieces->pdata,
                                                    pieces->len),
                  &(struct mending){0});
}

bool mender_mend(struct mender *mender, struct shape **shape, struct mending *mending,
                 struct error *error) {
    *mending = (struct mending){.has_long_edge = has_long_edge(*shape)};
    if (shape_is_empty(*shape))
        return error_set(error, ERROR_INPUT, "its geometry is empty");
    if (!shape_check_degrees(*shape, error))
        return false;
    bool runs_past = MAX(-(*shape)->envelope.west, (*shape)->envelope.east) > 180 + SLACK_DEGREES;
    if (!runs_past && is_plainly_valid(*shape))
        return true;
    GEOSGeometry *geometry = repair(mender, geos_from_shape(mender->context, *shape), mending);
    if (geometry && runs_past && !GEOSisEmpty_r(mender->context, geometry))
        geometry = wrap(mender, geometry);
    if ((mending->has_changed = runs_past || *mending->invalidity)) {
        shape_free(*shape);
        *shape = geos_to_shape(mender->context, geometry);
    }
    GEOSGeom_destroy_r(mender->context, geometry);
    return (*shape && !shape_is_empty(*shape)) ||
           error_set(error, ERROR_INPUT, "it encloses no area (%s)",
                     *mending->invalidity ? mending->invalidity : "once cut at 180");
}
