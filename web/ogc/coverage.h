/* The density raster as a coverage: what both versions of WCS have in common. Axes are indexed with
 * the longitude first. */
#pragma once

#include "layers/heat.h"
#include "web/ogc/ows.h"

#include <math.h>

#define COVERAGE_TYPE "image/tiff"

/* Square cells around the data. Their edges are `offset_e7` from multiples of the cell's size. */
struct native_axis {
    int64_t low_e7, high_e7, offset_e7;
};

struct coverage {
    struct heat_outline outline;
    int64_t cell_e7;
    struct native_axis axes[2];
    /* From the parameters that any request may have, since clients repeat their address's. */
    const char *measure, *filter, *time, *cell;
};

/* Takes those parameters, and looks at the data. */
bool coverage_open(struct ows_call *call, struct coverage *coverage);
/* Fails unless each of a list of names is the coverage's. */
bool coverage_check_names(struct ows_call *call, const char *list, const char *code,
                          const char *locator);
/* Whether it names longitude and latitude on WGS 84, in either order. */
bool coverage_crs_is_native(const char *name);
/* Fails unless it is absent or does. */
bool coverage_check_crs(struct ows_call *call, const char *parameter);
/* Fails unless it is absent or names GeoTIFF. */
bool coverage_check_format(struct ows_call *call);

/* False unless the text is one finite number. */
bool coverage_read_number(const char *text, double *number);

/* The address for further requests, with those parameters. The caller frees it. */
char *coverage_link(const struct ows_call *call, const struct coverage *coverage);

static inline int64_t coverage_cells(const struct coverage *coverage, int axis) {
    return (coverage->axes[axis].high_e7 - coverage->axes[axis].low_e7) / coverage->cell_e7;
}

/* An element that holds two numbers, given in hundred-millionths so that a centre is exact. */
void coverage_write_pair(struct xml *xml, const char *const *element, int64_t first_e8,
                         int64_t second_e8);
/* The element limits of GML's rectified grid. */
void coverage_write_limits(struct xml *xml, const struct coverage *coverage);

struct wanted_axis {
    double low, high; /* In degrees; NAN for the coverage's own. */
    double cells;     /* Zero for the native cells that meet that range. */
    double factor;    /* Zero, or what their number is multiplied by. */
};

#define WANTED_WHOLE ((struct wanted_axis){NAN, NAN})

/* Checks that no parameter is left, and makes the GeoTIFF the response's stream. */
bool coverage_send(struct ows_call *call, const struct coverage *coverage,
                   const struct wanted_axis wanted[2]);

extern const struct ows_operation wcs_1_0_operations[];
