#include "geo/hop.h"

#include "geo/proximity.h"

enum {
    /* So short a piece is straight enough to have only one nearest point. */
    PIECE_E7 = DEGREE_E7,
    MOST_REFINEMENTS = 30,
};

struct point hop_crossing(struct hop hop) {
    int32_t lon_e7 = hop.east_e7 > 0 ? LON_MAX_E7 : -LON_MAX_E7;
    double fraction = ((double)lon_e7 - hop.from.lon_e7) / hop.east_e7;
    return (struct point){lon_e7, hop.from.lat_e7 + (int32_t)lround(fraction * hop.north_e7)};
}

/* Rounded outwards, with a unit to spare. */
static int32_t edge_e7(double degrees, int outward, int32_t max_e7) {
    return (int32_t)CLAMP(llround(degrees * DEGREE_E7) + 2 * outward, -max_e7, max_e7);
}

struct box hop_surroundings(struct hop hop, double distance_m) {
    double lon = (double)hop.from.lon_e7 / DEGREE_E7, lat = (double)hop.from.lat_e7 / DEGREE_E7,
           east = (double)hop.east_e7 / DEGREE_E7, north = (double)hop.north_e7 / DEGREE_E7;
    struct envelope reach = envelope_reach((struct envelope){.west = lon + fmin(east, 0),
                                                             .south = lat + fmin(north, 0),
                                                             .east = lon + fmax(east, 0),
                                                             .north = lat + fmax(north, 0)},
                                           distance_m);
    struct box box = {edge_e7(reach.west, -1, LON_MAX_E7), edge_e7(reach.south, -1, LAT_MAX_E7),
                      edge_e7(reach.east, 1, LON_MAX_E7), edge_e7(reach.north, 1, LAT_MAX_E7)};
    bool goes_round = box.west_e7 == -LON_MAX_E7 || box.east_e7 == LON_MAX_E7;
    return goes_round ? (struct box){-LON_MAX_E7, box.south_e7, LON_MAX_E7, box.north_e7} : box;
}

struct probe {
    double fraction;
    double chord_squared; /* To the place, through the globe. */
    double approach;      /* Positive while going on leads nearer to it. */
};

static struct probe probe_at(struct hop hop, double fraction, struct vector place) {
    double lon = (hop.from.lon_e7 + fraction * hop.east_e7) * E7_RADIANS,
           lat = (hop.from.lat_e7 + fraction * hop.north_e7) * E7_RADIANS;
    struct vector here = {cos(lat) * cos(lon), cos(lat) * sin(lon), sin(lat)},
                  eastward = {-here.y, here.x, 0},
                  northward = {-here.z * cos(lon), -here.z * sin(lon), cos(lat)};
    struct vector chord = vector_subtract(place, here);
    return (struct probe){fraction, vector_dot(chord, chord),
                          hop.east_e7 * vector_dot(chord, eastward) +
                              hop.north_e7 * vector_dot(chord, northward)};
}

/* By false position, which takes few rounds because the approach is nearly linear. */
static struct probe nearest_between(struct hop hop, struct probe before, struct probe after,
                                    struct vector place) {
    struct probe nearest = before.chord_squared < after.chord_squared ? before : after;
    for (int i = 0; i < MOST_REFINEMENTS && before.approach > 0 && after.approach < 0; i++) {
        double share = before.approach / (before.approach - after.approach);
        struct probe probe =
            probe_at(hop, before.fraction + share * (after.fraction - before.fraction), place);
        *(probe.approach > 0 ? &before : &after) = probe;
        if (probe.chord_squared < nearest.chord_squared)
            nearest = probe;
        if (fmin(share, 1 - share) < 1e-9)
            break;
    }
    return nearest;
}

double hop_distance_m(struct hop hop, double first, double last, struct vector place) {
    int pieces = (int)ceil((last - first) * MAX(ABS(hop.east_e7), ABS(hop.north_e7)) / PIECE_E7);
    struct probe before = probe_at(hop, first, place);
    double chord_squared = before.chord_squared;
    for (int i = 1; i <= pieces; i++) {
        struct probe after = probe_at(hop, first + (last - first) * i / pieces, place);
        chord_squared =
            fmin(chord_squared, nearest_between(hop, before, after, place).chord_squared);
        before = after;
    }
    return 2 * EARTH_RADIUS_M * asin(fmin(sqrt(chord_squared) / 2, 1));
}
