/* Geometries as GeoJSON has them: planar, in degrees of longitude and latitude. Heights are
 * dropped. A shape never changes, so threads may share it. */
#pragma once

#include "core/error.h"
#include "core/point.h"
#include "core/text.h"
#include "geo/box.h"

#include <math.h>

struct cJSON;

struct position {
    double lon, lat;
};

/* The same doubles as come of reading the point's decimals. */
static inline struct position position_of_point(struct point point) {
    return (struct position){(double)point.lon_e7 / DEGREE_E7, (double)point.lat_e7 / DEGREE_E7};
}

static inline bool position_equal(struct position a, struct position b) {
    return a.lon == b.lon && a.lat == b.lat;
}

/* Planar bounds, with their edges. West is never greater than east, unless they are empty. */
struct envelope {
    double west, south, east, north;
};

#define ENVELOPE_EMPTY ((struct envelope){INFINITY, INFINITY, -INFINITY, -INFINITY})

static inline struct envelope envelope_between(struct position a, struct position b) {
    return (struct envelope){MIN(a.lon, b.lon), MIN(a.lat, b.lat), MAX(a.lon, b.lon),
                             MAX(a.lat, b.lat)};
}

static inline bool envelopes_meet(struct envelope a, struct envelope b) {
    return a.west <= b.east && b.west <= a.east && a.south <= b.north && b.south <= a.north;
}

static inline struct position envelope_middle(struct envelope envelope) {
    return (struct position){(envelope.west + envelope.east) / 2,
                             (envelope.south + envelope.north) / 2};
}

/* Of a box that does not cross the antimeridian. */
static inline struct envelope envelope_of_box(struct box box) {
    return (struct envelope){(double)box.west_e7 / DEGREE_E7, (double)box.south_e7 / DEGREE_E7,
                             (double)box.east_e7 / DEGREE_E7, (double)box.north_e7 / DEGREE_E7};
}

/* The smallest box that holds what an envelope has on the globe. */
struct box box_of_envelope(struct envelope envelope);

enum shape_type {
    SHAPE_POINT,
    SHAPE_LINE,
    SHAPE_POLYGON,
    SHAPE_MULTI_POINT,
    SHAPE_MULTI_LINE,
    SHAPE_MULTI_POLYGON,
    SHAPE_COLLECTION,
};

extern const char *const shape_type_names[]; /* As GeoJSON spells them. */

/* Points and lines have positions, and the others have parts: a polygon's are closed lines, the
 * outer one first. An empty shape is a collection with no parts. */
struct shape {
    enum shape_type type;
    struct envelope envelope;
    size_t position_count, part_count;
    struct position *positions;
    struct shape *parts;
};

/* A view of the position, which must outlive it. It is not to be freed. */
static inline struct shape shape_of_position(struct position *position) {
    return (struct shape){.type = SHAPE_POINT,
                          .envelope = envelope_between(*position, *position),
                          .position_count = 1,
                          .positions = position};
}

static inline bool shape_is_empty(const struct shape *shape) {
    return shape->position_count + shape->part_count == 0;
}

static inline bool shape_is_polygonal(const struct shape *shape) {
    return shape->type == SHAPE_POLYGON || shape->type == SHAPE_MULTI_POLYGON;
}

/* From a GeoJSON geometry, whose type may be in any letter case. NULL, with an ERROR_INPUT, if it
 * is not one. Coordinates need only be finite. */
struct shape *shape_from_geojson(const struct cJSON *geometry, struct error *error);
struct shape *shape_parse_geojson(struct text text, struct error *error);
/* A rectangle, or a line or a point if it is flat. If west is greater than east, it is two. */
struct shape *shape_from_box(double west, double south, double east, double north);
struct shape *shape_from_point(struct point point);
void shape_free(struct shape *shape); /* NULL is allowed. */

enum {
    COORDINATE_BYTES = G_ASCII_DTOSTR_BUF_SIZE
};

/* Writes the fewest digits that read back as the number, in at most COORDINATE_BYTES. Returns the
 * end. */
char *coordinate_write(char *out, double number);

/* Append a GeoJSON geometry, or well-known text, whose numbers read back as they are. */
void shape_write_geojson(GString *out, const struct shape *shape);
void shape_write_wkt(GString *out, const struct shape *shape);

/* The same type, and the same positions in the same order. */
bool shape_equal(const struct shape *a, const struct shape *b);
/* Whether it is a polygon of four corners that fills its envelope. */
bool shape_is_rectangle(const struct shape *shape);
