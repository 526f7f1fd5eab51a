#include "core/value.h"
#include "formats/gml.h"

enum {
    TAGS_BYTES = 256, /* Room for the tags, and the numbers of a point. */
    POSITION_BYTES = 2 * COORDINATE_BYTES,
    METRE_PLACES = 3,
};

static const struct {
    const char *element, *before, *after; /* The last two go round its positions, or each part. */
} forms[] = {
    [SHAPE_POINT] = {"gml:Point", "<gml:pos>", "</gml:pos>"},
    [SHAPE_LINE] = {"gml:LineString", "<gml:posList>", "</gml:posList>"},
    [SHAPE_POLYGON] = {"gml:Polygon"},
    [SHAPE_MULTI_POINT] = {"gml:MultiPoint", "<gml:pointMember>", "</gml:pointMember>"},
    [SHAPE_MULTI_LINE] = {"gml:MultiCurve", "<gml:curveMember>", "</gml:curveMember>"},
    [SHAPE_MULTI_POLYGON] = {"gml:MultiSurface", "<gml:surfaceMember>", "</gml:surfaceMember>"},
    [SHAPE_COLLECTION] = {"gml:MultiGeometry", "<gml:geometryMember>", "</gml:geometryMember>"},
};

/* Ends the start tag whose name has been written. */
static char *write_attributes(struct gml_writer *writer, char *out, bool is_outermost) {
    if (writer->needs_ids)
        out = stpcpy(decimal_write(stpcpy(out, " gml:id=\"_"), ++writer->last_id, 0), "\"");
    if (is_outermost)
        out = stpcpy(stpcpy(stpcpy(out, " srsName=\""), crs_urn(writer->crs)), "\"");
    return stpcpy(out, ">");
}

/* Degrees read back as they are, and metres are rounded. */
static char *write_coordinate(char *out, double number, bool is_metres) {
    double scale = (double)powers_of_ten[METRE_PLACES], digits = rint(number * scale);
    return is_metres && fabs(digits) < 1e15
               ? decimal_write_trimmed(out, (int64_t)digits, METRE_PLACES)
               : coordinate_write(out, number);
}

static void write_positions(const struct gml_writer *writer, GString *out,
                            const struct shape *shape) {
    char *at = buffer_reserve(out, TAGS_BYTES + POSITION_BYTES * shape->position_count);
    at = stpcpy(at, forms[shape->type].before);
    for (size_t i = 0; i < shape->position_count; i++) {
        double coordinates[2];
        crs_from_position(writer->crs, shape->positions[i], coordinates);
        for (size_t axis = 0; axis < 2; axis++)
            at = stpcpy(write_coordinate(at, coordinates[axis], writer->crs == CRS_MERCATOR), " ");
    }
    buffer_commit(out, stpcpy(at - 1, forms[shape->type].after));
}

static void write_geometry(struct gml_writer *writer, GString *out, const struct shape *shape,
                           bool is_outermost) {
    const char *element = forms[shape->type].element;
    char *at = stpcpy(stpcpy(buffer_reserve(out, TAGS_BYTES), "<"), element);
    buffer_commit(out, write_attributes(writer, at, is_outermost));
    if (shape->position_count > 0)
        write_positions(writer, out, shape);
    for (size_t i = 0; i < shape->part_count; i++)
        if (shape->type == SHAPE_POLYGON) {
            g_string_append(out, i ? "<gml:interior><gml:LinearRing>"
                                   : "<gml:exterior><gml:LinearRing>");
            write_positions(writer, out, &shape->parts[i]);
            g_string_append(out, i ? "</gml:LinearRing></gml:interior>"
                                   : "</gml:LinearRing></gml:exterior>");
        } else {
            write_geometry(writer, g_string_append(out, forms[shape->type].before),
                           &shape->parts[i], false);
            g_string_append(out, forms[shape->type].after);
        }
    buffer_commit(out, stpcpy(stpcpy(stpcpy(buffer_reserve(out, TAGS_BYTES), "</"), element), ">"));
}

void gml_write_shape(struct gml_writer *writer, GString *out, const struct shape *shape,
                     bool as_multiple) {
    struct shape multiple = {shape->type + SHAPE_MULTI_POINT, .part_count = 1,
                             .parts = (struct shape *)shape};
    write_geometry(writer, out, as_multiple && shape->type < SHAPE_MULTI_POINT ? &multiple : shape,
                   true);
}

void gml_write_point(struct gml_writer *writer, GString *out, struct point point) {
    if (writer->crs == CRS_MERCATOR) {
        struct position position = position_of_point(point);
        struct shape shape = shape_of_position(&position);
        write_geometry(writer, out, &shape, true);
        return;
    }
    bool is_turned = writer->crs == CRS_LAT_LON;
    char *at =
        write_attributes(writer, stpcpy(buffer_reserve(out, TAGS_BYTES), "<gml:Point"), true);
    at = decimal_write_trimmed(stpcpy(at, "<gml:pos>"), is_turned ? point.lat_e7 : point.lon_e7,
                               DEGREE_PLACES);
    at = decimal_write_trimmed(stpcpy(at, " "), is_turned ? point.lon_e7 : point.lat_e7,
                               DEGREE_PLACES);
    buffer_commit(out, stpcpy(at, "</gml:pos></gml:Point>"));
}
