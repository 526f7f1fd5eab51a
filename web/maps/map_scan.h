/* The features of a map's layer in some part of the world. */
#pragma once

#include "web/maps/map.h"

/* A zeroed one is closed. It must not move while it is open. */
struct map_scan {
    struct features features; /* The batch that was read last. */
    const struct column *geometries, *radii;
    bool has_circles;
    struct shape *parsed;
    struct filter *filter;
    struct layer_scan *scan;
};

/* `where` may stick out past 180. It takes over the layer's filter. With `is_whole` features have
 * their ids and all their fields. Close it after a failure too. */
bool map_scan_open(struct map_scan *scan, struct map_layer *layer, struct envelope where,
                   bool is_whole, struct error *error);
void map_scan_close(struct map_scan *scan);

/* As layer_scan_next(). Circles come wherever they are. */
enum step map_scan_next(struct map_scan *scan, struct error *error);

/* Whether the batch's points say it all. */
bool map_scan_has_only_points(const struct map_scan *scan);
/* NULL if the row has no more than its point. It is valid until the next call. */
const struct shape *map_scan_shape(struct map_scan *scan, size_t row);
/* Zero unless the row's points are the centres of circles. */
double map_scan_radius_m(const struct map_scan *scan, size_t row);
