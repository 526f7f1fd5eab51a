/* Vehicles, in the formats that are not for any one kind of target. */
#include "bench/feeds/feed.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    KNOTS = 40,
    UNITS_PER_DEGREE = 1000000,
};

static double speed(void) {
    return random_below(300) / 10.0;
}

void write_csv(struct feed *feed) {
    puts("vehicle_id,timestamp,longitude,latitude,speed,bearing");
    while (next_in_round(feed, KNOTS)) {
        struct position at = report(feed, UNITS_PER_DEGREE);
        printf("v%u,%sZ,%.6f,%.6f,%.1f,%d\n", feed->target->number, iso_time(feed->time_ms).text,
               at.lon, at.lat, speed(), (int)feed->target->heading);
    }
}

static void write_object(struct feed *feed) {
    struct position at = report(feed, UNITS_PER_DEGREE);
    printf("{\"id\":\"v%u\",\"t\":%" PRId64 ",\"lon\":%.6f,\"lat\":%.6f,\"speed\":%.1f}",
           feed->target->number, feed->time_ms, at.lon, at.lat, speed());
}

static void write_feature(struct feed *feed) {
    struct position at = report(feed, UNITS_PER_DEGREE);
    printf("{\"type\":\"Feature\",\"geometry\":{\"type\":\"Point\",\"coordinates\":[%.6f,%.6f]},"
           "\"properties\":{\"id\":\"v%u\",\"time\":\"%sZ\",\"speed\":%.1f}}",
           at.lon, at.lat, feed->target->number, iso_time(feed->time_ms).text, speed());
}

static void write_list(struct feed *feed, feed_writer *write_one, const char *before,
                       const char *between, const char *after) {
    while (next_in_round(feed, KNOTS)) {
        printf("%s", feed->turns == 1 ? before : between);
        write_one(feed);
    }
    puts(after);
}

void write_json_lines(struct feed *feed) {
    write_list(feed, write_object, "", "\n", "");
}

/* All on one line, as a program would send it. */
void write_json_array(struct feed *feed) {
    write_list(feed, write_object, "[", ",", "]");
}

void write_geojson_lines(struct feed *feed) {
    write_list(feed, write_feature, "", "\n", "");
}

void write_feature_collection(struct feed *feed) {
    write_list(feed, write_feature, "{\n\"type\": \"FeatureCollection\",\n\"features\": [\n", ",\n",
               "\n]\n}");
}

void write_gpx(struct feed *feed) {
    puts("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
         "<gpx version=\"1.1\" creator=\"feed\" xmlns=\"http://www.topografix.com/GPX/1/1\">");
    while (next_in_track(feed, KNOTS)) {
        struct position at = report(feed, UNITS_PER_DEGREE);
        if (feed->is_first)
            printf("<trk>\n  <name>Vehicle %u</name>\n  <trkseg>\n", feed->target->number);
        printf("    <trkpt lat=\"%.6f\" lon=\"%.6f\">\n      <ele>%.1f</ele>\n"
               "      <time>%sZ</time>\n    </trkpt>\n",
               at.lat, at.lon, 400 + random_below(500) / 10.0, iso_time(feed->time_ms).text);
        if (feed->is_last)
            puts("  </trkseg>\n</trk>");
    }
    puts("</gpx>");
}
