#include "geo/crs.h"

#include "geo/geodesy.h"

#include <fnmatch.h>

enum {
    MOST_NAME_BYTES = 100 /* Matching takes more than linear time. */
};

#define MERCATOR_RADIUS_M 6378137.0

bool crs_parse(const char *name, enum crs *crs, struct error *error) {
    static const struct {
        const char *pattern;
        enum crs crs;
    } names[] = {
        {"?(*[:/])CRS?(:)84", CRS_LON_LAT},
        {"@(EPSG:|*/epsg.xml#)4326", CRS_LON_LAT},
        {"@(urn|http|https):*EPSG?([:/]*)[:/]4326", CRS_LAT_LON},
        {"*EPSG?([:/.]*)[:/#]@(3857|900913)", CRS_MERCATOR},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(names) && strlen(name) <= MOST_NAME_BYTES; i++)
        if (fnmatch(names[i].pattern, name, FNM_CASEFOLD | FNM_EXTMATCH) == 0) {
            *crs = names[i].crs;
            return true;
        }
    return error_set(error, ERROR_CONFIG,
                     "the coordinate system \"%.80s\" is not EPSG:4326, CRS:84 or EPSG:3857", name);
}

const char *crs_urn(enum crs crs) {
    static const char *const urns[] = {
        [CRS_LON_LAT] = "urn:ogc:def:crs:OGC:1.3:CRS84",
        [CRS_LAT_LON] = "urn:ogc:def:crs:EPSG::4326",
        [CRS_MERCATOR] = "urn:ogc:def:crs:EPSG::3857",
    };
    return urns[crs];
}

struct position crs_to_position(enum crs crs, const double coordinates[2]) {
    if (crs == CRS_MERCATOR)
        return (struct position){coordinates[0] / MERCATOR_RADIUS_M / DEGREE_RADIANS,
                                 atan(sinh(coordinates[1] / MERCATOR_RADIUS_M)) / DEGREE_RADIANS};
    return (struct position){coordinates[crs == CRS_LAT_LON], coordinates[crs != CRS_LAT_LON]};
}

void crs_from_position(enum crs crs, struct position position, double coordinates[2]) {
    coordinates[crs == CRS_LAT_LON] = position.lon;
    coordinates[crs != CRS_LAT_LON] = position.lat;
    if (crs != CRS_MERCATOR)
        return;
    coordinates[0] = position.lon * DEGREE_RADIANS * MERCATOR_RADIUS_M;
    coordinates[1] = asinh(tan(position.lat * DEGREE_RADIANS)) * MERCATOR_RADIUS_M;
}
