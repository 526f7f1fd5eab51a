/* The coordinate systems that services speak, and their many names. */
#pragma once

#include "core/error.h"
#include "geo/shape.h"

enum crs {
    CRS_LON_LAT,  /* CRS84; and the plain EPSG:4326, outside WMS 1.3. */
    CRS_LAT_LON,  /* EPSG 4326 as a URN or an address. */
    CRS_MERCATOR, /* EPSG 3857, in metres east and north. */
};

/* An ERROR_CONFIG lists those that there are. */
bool crs_parse(const char *name, enum crs *crs, struct error *error);

/* The name that leaves no doubt of the axes' order. */
const char *crs_urn(enum crs crs);

/* A pair of coordinates in the system's own order. Longitudes are not wrapped. */
struct position crs_to_position(enum crs crs, const double coordinates[2]);
void crs_from_position(enum crs crs, struct position position, double coordinates[2]);
