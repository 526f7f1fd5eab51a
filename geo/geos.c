#include "geo/geos.h"

static GEOSCoordSequence *make_sequence(GEOSContextHandle_t context, const struct shape *line) {
    return GEOSCoordSeq_copyFromBuffer_r(context, &line->positions->lon,
                                         (unsigned)line->position_count, false, false);
}

GEOSGeometry *geos_from_shape(GEOSContextHandle_t context, const struct shape *shape) {
    static const int collection_types[] = {GEOS_MULTIPOINT, GEOS_MULTILINESTRING, GEOS_MULTIPOLYGON,
                                           GEOS_GEOMETRYCOLLECTION};
    if (shape->type == SHAPE_POINT)
        return GEOSGeom_createPointFromXY_r(context, shape->positions->lon, shape->positions->lat);
    if (shape->type == SHAPE_LINE)
        return GEOSGeom_createLineString_r(context, make_sequence(context, shape));
    unsigned count = (unsigned)shape->part_count;
    g_autofree GEOSGeometry **parts = g_new0(GEOSGeometry *, count + 1);
    for (size_t i = 0; i < count; i++)
        parts[i] =
            shape->type == SHAPE_POLYGON
                ? GEOSGeom_createLinearRing_r(context, make_sequence(context, &shape->parts[i]))
                : geos_from_shape(context, &shape->parts[i]);
    if (shape->type == SHAPE_POLYGON)
        return GEOSGeom_createPolygon_r(context, parts[0], parts + 1, count - 1);
    return GEOSGeom_createCollection_r(context, collection_types[shape->type - SHAPE_MULTI_POINT],
                                       parts, count);
}

GEOSGeometry *geos_make_valid(GEOSContextHandle_t context, const GEOSGeometry *geometry,
                              bool keeps_collapsed) {
    GEOSMakeValidParams *how = GEOSMakeValidParams_create_r(context);
    /* The other method makes a hole of what is covered twice. */
    GEOSMakeValidParams_setMethod_r(context, how, GEOS_MAKE_VALID_STRUCTURE);
    GEOSMakeValidParams_setKeepCollapsed_r(context, how, keeps_collapsed);
    GEOSGeometry *valid = GEOSMakeValidWithParams_r(context, geometry, how);
    GEOSMakeValidParams_destroy_r(context, how);
    return valid;
}

GEOSGeometry *geos_repair(GEOSContextHandle_t context, const GEOSGeometry *geometry) {
    GEOSGeometry *valid = geos_make_valid(context, geometry, true);
    GEOSGeometry *merged = valid ? GEOSUnaryUnion_r(context, valid) : NULL;
    GEOSGeom_destroy_r(context, valid);
    return merged;
}

static void read_geometry(GEOSContextHandle_t context, const GEOSGeometry *geometry,
                          struct shape *shape) {
    static const enum shape_type types[] = {
        SHAPE_POINT,       SHAPE_LINE,       SHAPE_LINE,          SHAPE_POLYGON,
        SHAPE_MULTI_POINT, SHAPE_MULTI_LINE, SHAPE_MULTI_POLYGON, SHAPE_COLLECTION};
    *shape = (struct shape){SHAPE_COLLECTION, ENVELOPE_EMPTY};
    if (GEOSisEmpty_r(context, geometry))
        return;
    struct envelope *envelope = &shape->envelope;
    GEOSGeom_getExtent_r(context, geometry, &envelope->west, &envelope->south, &envelope->east,
                         &envelope->north);
    if ((shape->type = types[GEOSGeomTypeId_r(context, geometry)]) <= SHAPE_LINE) {
        shape->position_count = (size_t)GEOSGetNumCoordinates_r(context, geometry);
        shape->positions = g_new(struct position, shape->position_count);
        GEOSCoordSeq_copyToBuffer_r(context, GEOSGeom_getCoordSeq_r(context, geometry),
                                    &shape->positions->lon, false, false);
        return;
    }
    bool is_polygon = shape->type == SHAPE_POLYGON;
    int count = is_polygon ? 1 + GEOSGetNumInteriorRings_r(context, geometry)
                           : GEOSGetNumGeometries_r(context, geometry);
    shape->parts = g_new(struct shape, (size_t)count);
    for (int i = 0; i < count; i++) {
        const GEOSGeometry *part = !is_polygon ? GEOSGetGeometryN_r(context, geometry, i)
                                   : i == 0    ? GEOSGetExteriorRing_r(context, geometry)
                                               : GEOSGetInteriorRingN_r(context, geometry, i - 1);
        if (!GEOSisEmpty_r(context, part))
            read_geometry(context, part, &shape->parts[shape->part_count++]);
    }
}

struct shape *geos_to_shape(GEOSContextHandle_t context, const GEOSGeometry *geometry) {
    struct shape *shape = geometry ? g_new(struct shape, 1) : NULL;
    if (shape)
        read_geometry(context, geometry, shape);
    return shape;
}
