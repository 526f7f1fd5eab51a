/* A fleet of synthetic targets, and the writers that give its reports in each format. */
#pragma once

#include "bench/clients/helper.h"

#include <stdbool.h>
#include <stdint.h>

#define FEED_START_MS INT64_C(1700000000000)

struct target {
    unsigned number; /* From 0. */
    uint32_t traits; /* Random bits that never change, from which its equipment and name follow. */
    double lon, lat, heading;
    int cell; /* Of its last report, or -1. */
};

struct feed {
    struct target *targets;
    int target_count, rounds;
    int64_t turns, extra_records, reports;

    /* The current turn, which a writer makes into one record unless it counts extra ones. */
    struct target *target;
    int64_t time_ms;
    bool is_first, is_last; /* Of its round, or of its target's track. */
};

/* Each moves a target on and makes it current, or returns false once all have had their turns. */
bool next_in_round(struct feed *feed, double knots);
bool next_in_track(struct feed *feed, double knots);

struct position {
    double lon, lat;
};

/* Counts a report of the current target, whose position it rounds as the format will. */
struct position report(struct feed *feed, int units_per_degree);

/* From 0 to limit - 1, and constant for the target. */
int trait_below(const struct feed *feed, unsigned trait, int limit);

struct time_text {
    char text[32];
};

/* In UTC, to the second. */
struct time_text iso_time(int64_t time_ms);

typedef void feed_writer(struct feed *feed);

feed_writer write_csv, write_json_lines, write_json_array, write_geojson_lines,
    write_feature_collection, write_gpx;
feed_writer write_sbs, write_readsb_lines, write_aircraft_json, write_opensky, write_traces;
feed_writer write_nmea, write_ship_csv;
feed_writer write_wkt, write_osm;
