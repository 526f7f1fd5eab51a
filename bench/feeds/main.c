/* Synthetic input in each format that Updraft reads, the same on every run.
 *
 *   feed FORMAT TARGETS ROUNDS > file
 *
 * Every target has one turn in each round of five seconds. All stay inside the grid of checksum.h,
 * whose checksum goes to standard error. */
#include "bench/clients/helper.h"
#include "bench/feeds/checksum.h"
#include "bench/feeds/feed.h"

#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    ROUND_MS = 5000
};

static const struct {
    const char *name;
    feed_writer *write;
} formats[] = {
    {"csv", write_csv},
    {"json-lines", write_json_lines},
    {"json-array", write_json_array},
    {"geojson-lines", write_geojson_lines},
    {"feature-collection", write_feature_collection},
    {"gpx", write_gpx},
    {"sbs", write_sbs},
    {"readsb-lines", write_readsb_lines},
    {"aircraft-json", write_aircraft_json},
    {"opensky", write_opensky},
    {"traces", write_traces},
    {"nmea", write_nmea},
    {"ship-csv", write_ship_csv},
    {"wkt", write_wkt},
    {"osm", write_osm},
};

int trait_below(const struct feed *feed, unsigned trait, int limit) {
    return (int)(scramble((uint64_t)feed->target->traits << 32 | trait) % (unsigned)limit);
}

struct time_text iso_time(int64_t time_ms) {
    static struct time_text last;
    static time_t last_s;
    struct tm parts;
    if (last_s != time_ms / 1000) {
        last_s = time_ms / 1000;
        if (!strftime(last.text, sizeof last.text, "%FT%T", gmtime_r(&last_s, &parts)))
            errx(1, "cannot write a time");
    }
    return last;
}

static void move(struct target *target, double knots) {
    double step = knots / 60 * ROUND_MS / 3600000, radians = target->heading * M_PI / 180;
    double lon = target->lon + step * sin(radians), lat = target->lat + step * cos(radians);
    bool is_inside = fabs(lon + 96) < 31.95 && fabs(lat - 36) < 15.95;
    if (is_inside) {
        target->lon = lon;
        target->lat = lat;
    }
    target->heading =
        fmod(target->heading + (is_inside ? 359 : 179) + random_below(21) / 10.0, 360);
}

static bool take_turn(struct feed *feed, int64_t number, int64_t round, double knots) {
    if (number == feed->target_count || round == feed->rounds)
        return false;
    feed->turns++;
    feed->target = &feed->targets[number];
    feed->time_ms = FEED_START_MS + round * ROUND_MS + number * ROUND_MS / feed->target_count;
    move(feed->target, knots);
    return true;
}

bool next_in_round(struct feed *feed, double knots) {
    int64_t number = feed->turns % feed->target_count;
    feed->is_first = number == 0;
    feed->is_last = number == feed->target_count - 1;
    return take_turn(feed, number, feed->turns / feed->target_count, knots);
}

bool next_in_track(struct feed *feed, double knots) {
    int64_t round = feed->turns % feed->rounds;
    feed->is_first = round == 0;
    feed->is_last = round == feed->rounds - 1;
    return take_turn(feed, feed->turns / feed->rounds, round, knots);
}

struct position report(struct feed *feed, int units_per_degree) {
    struct target *target = feed->target;
    struct position position = {rint(target->lon * units_per_degree) / units_per_degree,
                                rint(target->lat * units_per_degree) / units_per_degree};
    target->cell = checksum_cell(position.lon, position.lat);
    feed->reports++;
    return position;
}

static void write_expected(const struct feed *feed) {
    for (int i = 0; i < feed->target_count; i++)
        if (feed->targets[i].cell >= 0)
            checksum_add(feed->targets[i].cell);
    checksum_write(feed->turns + feed->extra_records, feed->reports);
}

static feed_writer *find_writer(const char *name) {
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
        if (strcmp(name, formats[i].name) == 0)
            return formats[i].write;
    errx(2, "no format is called \"%s\"", name);
}

int main(int argument_count, char **arguments) {
    if (argument_count != 4)
        errx(2, "usage: feed FORMAT TARGETS ROUNDS");
    feed_writer *write = find_writer(arguments[1]);
    struct feed feed = {.target_count = integer_argument(arguments[2], 1, 1000000),
                        .rounds = integer_argument(arguments[3], 1, 10000000)};
    feed.targets = allocate_zeroed(feed.target_count, sizeof *feed.targets);
    for (int i = 0; i < feed.target_count; i++) {
        struct target *target = &feed.targets[i];
        *target = (struct target){.number = i, .traits = scramble(i + 1), .cell = -1};
        target->lon = -127.9 + random_below(63800000) / 1e6;
        target->lat = 20.1 + random_below(31800000) / 1e6;
        target->heading = random_below(360);
    }
    write(&feed);
    write_expected(&feed);
    free(feed.targets);
    return fflush(stdout) != 0 || ferror(stdout);
}
